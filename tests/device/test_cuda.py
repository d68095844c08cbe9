"""What only a real GPU shows."""

import gc

import numpy as np
import pytest
import torch
import torchvision
from mmcv import ops
from runners import quick, runner
from torch import nn

from awapose_ext import Predictor
from awapose_ext.engines.cuda_graphs import CudaGraphs
from awapose_ext.errors import InputError

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def peak_memory(work):
    torch.compiler.reset()
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_reserved()
    work()
    return torch.cuda.max_memory_reserved() - before


def test_inference_graphs_agree_with_torch_and_share_their_memory():
    network = nn.Sequential(nn.Conv2d(3, 128, 3), nn.ReLU(), nn.Conv2d(128, 128, 3), nn.AdaptiveAvgPool2d(2)).cuda()
    graphs, held = CudaGraphs(lambda images: [network(images)]), []
    torch.cuda.empty_cache()
    before = torch.cuda.memory_reserved()
    with torch.inference_mode():
        for count in (64, 56, 48, 37, 64):
            images = torch.randn(count, 3, 128, 128, device="cuda")
            torch.testing.assert_close(graphs(images)[0], network(images), atol=1e-3, rtol=1e-2)
            torch.cuda.empty_cache()
            held.append(torch.cuda.memory_reserved() - before)
    assert len(graphs.graphs) == 4 and held[-1] < 1.5 * held[0]


def test_a_short_last_batch_takes_little_more_memory(awa_root, tmp_path):
    def train(photos):
        options = dict(train_dataloader__batch_size=64, train_dataloader__dataset__indices=photos)
        options |= dict(codec__input_size=(384, 288), codec__heatmap_size=(96, 72), default_hooks__fast__compile=True)
        cfg = quick("awa/hrnet-tiny.py", awa_root, tmp_path / str(photos), train_cfg__max_epochs=8, **options)
        cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
        runner(cfg).train()

    assert peak_memory(lambda: train(120)) < 1.4 * peak_memory(lambda: train(128))


@pytest.mark.parametrize("dtype", [torch.float16, None])
def test_the_formats_of_other_cards_agree_with_the_reference(pose_checkpoint, dtype):
    rgb = np.random.default_rng(0).integers(0, 255, (16, 12, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    predictor = Predictor(pose_checkpoint)
    predictor.pose.engine.compute_in(dtype)
    predictor.settle(1000)
    expected = Predictor(pose_checkpoint, device="cpu", backend="reference").predict(rgb)
    np.testing.assert_allclose(predictor.predict(rgb).scores, expected.scores, atol=0.02)
    assert [type(run) for run in predictor.pose.engine.prepared.values()] == [CudaGraphs]


def test_running_out_of_memory_is_explained(pose_checkpoint):
    predictor = Predictor(pose_checkpoint)
    predictor.pose.engine.network.trunk.register_forward_pre_hook(lambda *_: torch.empty(1 << 42, device="cuda"))
    predictor.pose.engine.compute_in(None)
    with pytest.raises(InputError, match="out of memory even for one image"):
        predictor.predict(np.zeros((64, 64, 3), np.uint8))


def test_roi_align_runs_and_repeats_under_deterministic_algorithms(monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    features = torch.randn(2, 8, 40, 60, device="cuda", requires_grad=True)
    corners = torch.rand(300, 2, device="cuda") * 80
    rois = torch.cat([torch.randint(2, (300, 1), device="cuda"), corners, corners + 30], dim=1)
    weights = torch.randn(300, 8, 7, 7, device="cuda")
    (expected,) = torch.autograd.grad(torchvision.ops.roi_align(features, rois, 7, 0.5, 0, True), features, weights)
    torch.use_deterministic_algorithms(True)
    try:
        first, second = (torch.autograd.grad(ops.RoIAlign(7, 0.5)(features, rois), features, weights)[0] for _ in "ab")
    finally:
        torch.use_deterministic_algorithms(False)
    assert torch.equal(first, second)
    torch.testing.assert_close(first, expected, atol=1e-3, rtol=1e-3)
