"""Running a network on a CPU with OpenVINO, by way of ONNX. It needs no compiler."""

import io
import warnings
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import Tensor

from awapose_ext.compat.no_telemetry import import_openvino
from awapose_ext.engines import winograd
from awapose_ext.engines.network import Network
from awapose_ext.engines.winograd_forms import row_pairs, tiles

INPUT = "images"


@cache
def core() -> Any:
    """One for the process's life. OpenVINO's CPU plugin gives the thread that loads it a signal stack, and frees that
    when its last core goes. If that happens in another thread, the next signal kills the process.
    """
    return import_openvino().Core()


def _export(network: Network, example: Tensor, **options: Any) -> tuple[bytes, Sequence[Tensor]]:
    """ONNX for images of the example's size, and the network's outputs for the example."""
    buffer: Any = io.BytesIO()
    outputs: list[Tensor] = []
    with torch.inference_mode(False), torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with network.register_forward_hook(lambda _module, _inputs, found: outputs.extend(found)):
            # The tracing exporter takes a tenth of the time of the torch.export one on HRNet.
            torch.onnx.export(network, (example.clone(),), buffer, input_names=[INPUT], dynamo=False, **options)
    return buffer.getvalue(), outputs


def to_onnx(network: Network, example: Tensor) -> bytes:
    """A whole file, for any number of images of the example's size."""
    with torch.no_grad():
        names = [f"output{i}" for i in range(len(network(example)))]
    free = {name: {0: "batch"} for name in (INPUT, *names)}
    return _export(network, example, output_names=names, dynamic_axes=free)[0]


def to_graph(network: Network, example: Tensor) -> tuple[Any, Sequence[Tensor]]:
    """An OpenVINO model that shares the network's weights, and the network's outputs for the one example."""
    ov, passes = import_openvino(), import_module("openvino.passes")
    onnx, outputs = _export(network, example, export_params=False, do_constant_folding=False)
    model, weights = core().read_model(onnx), network.state_dict()
    for parameter in model.get_parameters()[1:]:
        values = weights[parameter.friendly_name].contiguous().numpy()
        parameter.output(0).replace(ov.op.Constant(values, shared_memory=values.ndim > 1).output(0))
        model.remove_parameter(parameter)
    for node in model.get_ordered_ops():
        if node.get_type_name() == "Identity":  # torch exports equal weights once, and folding stops at this
            node.output(0).replace(node.input_value(0))
    (manager := passes.Manager()).register_pass(passes.ConstantFolding())
    manager.run_passes(model)
    return model, outputs


class OpenVINO:
    """Runs one image at a time on each share of the cores, so no result depends on its batch.

    Args:
        streams: The number of shares. A pose model has a crop and its mirror image to run side by side.
        channels_last: So many of the first outputs, which are maps, come in that layout.
    """

    def __init__(self, model: Any, bf16: bool, streams: int = 2, channels_last: int = 0) -> None:
        ov, threads = import_openvino(), torch.get_num_threads()
        settings = dict(
            INFERENCE_PRECISION_HINT="bf16" if bf16 else "f32",
            INFERENCE_NUM_THREADS=threads,
            NUM_STREAMS=min(streams, threads),
            ENABLE_CPU_PINNING=False,  # or every rank would take the same cores
        )
        for result in model.get_results()[:channels_last]:
            result.input(0).replace_source_output(ov.opset13.transpose(result.input_value(0), [0, 2, 3, 1]).output(0))
        model.validate_nodes_and_infer_types()
        self.channels_last = channels_last
        compiled = core().compile_model(model, "CPU", settings)
        self.shapes = [tuple(output.shape)[1:] for output in compiled.outputs]
        self.queue = ov.AsyncInferQueue(compiled, compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS"))
        self.share = lambda array: ov.Tensor(array, shared_memory=True)

    @classmethod
    def from_onnx(cls, onnx: bytes, shape: Sequence[int], bf16: bool) -> "OpenVINO":
        model = core().read_model(onnx)
        model.reshape([1, *shape])
        return cls(model, bf16)

    def __call__(self, images: Tensor) -> Sequence[Tensor]:
        inputs = images.contiguous().numpy()
        outputs = [np.empty((len(inputs), *shape), np.float32) for shape in self.shapes]
        try:
            for i in range(len(inputs)):
                request: Any = self.queue[self.queue.get_idle_request_id()]
                request.set_input_tensor(self.share(inputs[i : i + 1]))
                for port, output in enumerate(outputs):
                    request.set_output_tensor(port, self.share(output[i : i + 1]))
                self.queue.start_async()
        finally:
            self.queue.wait_all()
        tensors = list(map(torch.from_numpy, outputs))
        return [each.permute(0, 3, 1, 2) for each in tensors[: self.channels_last]] + tensors[self.channels_last :]


def convert(network: Network, example: Tensor, bf16: bool, long_job: bool) -> tuple[OpenVINO, Sequence[Tensor]]:
    """The engine, and what it should give for the example. In bfloat16 only a long job repays Winograd's method."""
    model, expected = to_graph(network, example)
    if long_job or not bf16:
        winograd.rewrite(model, row_pairs if bf16 else tiles)
    if not network.features:
        return OpenVINO(model, bf16), expected
    maps = 0 if network.head is None else len(network.nest(expected)[0])  # as `Network.forward` lays them out
    return OpenVINO(model, bf16, streams=1, channels_last=maps), expected
