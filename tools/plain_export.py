"""The strongest opponents: the same network, exported plainly to OpenVINO or ONNX Runtime, as MMDeploy and rtmlib do.

Each keeps its runtime's default settings, by which OpenVINO takes bfloat16 where it can. They are lent our cropping and
decoding, which are quicker than stock's.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from awapose_ext.compat.no_telemetry import import_onnxruntime
from awapose_ext.engines.auto import Fixed
from awapose_ext.engines.openvino_engine import INPUT, core, to_onnx
from awapose_ext.engines.precision import low_precision


def _load(runtime: str, onnx: bytes, shape: Sequence[int]) -> Callable[[Any], Sequence[Any]]:
    if runtime == "openvino":
        model = core().read_model(onnx)
        model.reshape(list(shape))
        precision = "bf16" if low_precision(torch.device("cpu")) else "f32"  # its own choice ignores --avx2
        compiled = core().compile_model(model, "CPU", dict(INFERENCE_PRECISION_HINT=precision))
        return lambda image: compiled(image).to_tuple()
    options = import_onnxruntime().SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()  # it would count the host's cores
    session = import_onnxruntime().InferenceSession(onnx, options, ["CPUExecutionProvider"])
    return lambda image: session.run(None, {INPUT: image})


def run_with(runtime: str, model: Any) -> None:
    """Give a pose model or a detector of the `reference` backend this runtime in place of torch."""
    network = model.engine.run
    loaded: list[Callable[[Any], Sequence[Any]]] = []

    def run(images: Tensor) -> Sequence[Tensor]:
        if not loaded:
            loaded.append(_load(runtime, to_onnx(network, images[:1]), images[:1].shape))
        outputs = [map(torch.from_numpy, loaded[0](image[None].contiguous().numpy())) for image in images]
        return [torch.cat(column) for column in zip(*outputs, strict=True)]

    model.engine = Fixed(run, runtime)
