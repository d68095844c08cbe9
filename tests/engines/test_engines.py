import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmcv.ops import RoIAlign
from torch import nn

from awapose_ext.engines.auto import Auto
from awapose_ext.engines.cuda_graphs import CudaGraphs
from awapose_ext.engines.network import Network
from awapose_ext.engines.precision import low_precision
from awapose_ext.engines.roi_head import roi_align

CPU = torch.device("cpu")


@given(st.integers(0, 2**32 - 1), st.sampled_from([0, 2]))
def test_roi_align_by_weighted_sums_is_torchvisions(seed, sampling):
    random, layer = torch.Generator().manual_seed(seed), RoIAlign((3, 4), 0.25, sampling)
    features, corners = torch.randn(2, 5, 20, 30, generator=random), torch.rand(50, 2, generator=random) * 150 - 30
    sizes = (torch.rand(50, 2, generator=random) ** 3 * 300 - 2) * (torch.rand(50, 2, generator=random) > 0.1)
    rois = torch.cat([torch.randint(2, (50, 1), generator=random), corners, corners + sizes], dim=1)
    torch.testing.assert_close(roi_align(layer, features, rois), layer(features, rois), atol=1e-4, rtol=0)


def test_graphs_are_padded_reused_and_their_results_kept_apart():
    class OnTheCpu(CudaGraphs):
        def capture(self, inputs):
            output = torch.empty_like(inputs)
            return lambda: output.copy_(self.function(inputs)[0]), [output]

    graphs = OnTheCpu(lambda images: [images * 2])
    batches = [torch.randn(count, 3, 2, 2) for count in (2, 5, 7, 70)]
    results = [graphs(batch)[0] for batch in batches]
    assert all(torch.equal(result, batch * 2) for result, batch in zip(results, batches, strict=True))
    assert sorted(shape[0] for shape in graphs.graphs) == [2, 8, 64]


@pytest.mark.parametrize(("capability", "dtype"), [((7, 5), torch.float16), ((8, 0), torch.bfloat16)])
def test_a_gpu_without_bfloat16_gets_float16(monkeypatch, capability, dtype):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert low_precision(torch.device("cuda")) == dtype


@pytest.mark.slow
def test_a_processor_that_is_held_to_avx2_gets_float32():
    code = "import torch; from awapose_ext.engines.precision import *; print(low_precision(torch.device('cpu')))"
    environment = os.environ | dict(ONEDNN_MAX_CPU_ISA="AVX2")
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) == "None\n"


def small_network():
    torch.manual_seed(0)
    return Network(SimpleNamespace(backbone=nn.Conv2d(3, 4, 1), with_neck=False), nn.Identity()).requires_grad_(False)


def test_values_past_float16_are_computed_again_in_float32(caplog):
    network, images = small_network(), torch.randn(2, 3, 4, 4)
    (engine := Auto(network, CPU)).compute_in(torch.float16)
    assert engine(images)[0].is_contiguous() and "float16" in engine.name
    torch.testing.assert_close(engine(images * 1e6), [*network(images * 1e6)])
    assert "do not fit in float16" in caplog.text and "float32" in engine.name


@pytest.mark.parametrize("room", [3, 0])
def test_batches_shrink_until_they_fit(room, caplog):
    def allocate(_, inputs):
        if len(inputs[0]) > room:
            raise torch.OutOfMemoryError

    network, images = small_network(), torch.randn(16, 3, 4, 4)
    (expected,) = network(images)
    network.trunk.register_forward_pre_hook(allocate)
    (engine := Auto(network, CPU)).most_images = 64
    if room:
        torch.testing.assert_close(engine(images)[0], expected, atol=0.05, rtol=0.05)
        assert "in batches of 2" in caplog.text
    else:
        with pytest.raises(torch.OutOfMemoryError):
            engine(images)


@pytest.mark.slow
def test_a_signal_after_another_thread_has_freed_an_engine():
    """The garbage collector may run in any thread."""
    code = """
import gc, signal, threading
from onnx import TensorProto, helper
from awapose_ext.engines.openvino_engine import OpenVINO
x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 3]) for name in "xy")
model = helper.make_model(helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "relu", [x], [y]))
engines = [OpenVINO.from_onnx(model.SerializeToString(), [3], False)]
(other := threading.Thread(target=lambda: (engines.clear(), gc.collect()))).start()
other.join()
signal.signal(signal.SIGUSR1, lambda *_: print("handled"))
signal.raise_signal(signal.SIGUSR1)"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "handled\n"), result.stderr
