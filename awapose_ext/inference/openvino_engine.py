"""Running a network on a CPU with OpenVINO, by way of ONNX. It needs no compiler."""

import contextlib
import hashlib
import io
import logging
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import torch
from torch import Tensor

from awapose_ext import __version__
from awapose_ext.compat.no_telemetry import import_openvino
from awapose_ext.errors import InputError
from awapose_ext.formats.files import write_bytes
from awapose_ext.inference.network import Network

log = logging.getLogger(__name__)

INPUT = "images"
_CACHED_MODELS = 8


def to_onnx(network: Network, example: Tensor) -> bytes:
    """The network for images of the example's size, with a free batch size."""
    buffer: Any = io.BytesIO()
    with torch.inference_mode(False), torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        example = torch.zeros(example.shape)
        names = [f"output{i}" for i in range(len(network(example)))]
        free = {name: {0: "batch"} for name in (INPUT, *names)}
        # The tracing exporter takes a tenth of the time of the torch.export one on HRNet.
        torch.onnx.export(
            network,
            (example,),
            buffer,
            input_names=[INPUT],
            output_names=names,
            dynamic_axes=free,
            dynamo=False,
        )
    return buffer.getvalue()


def cache_folder() -> Path:
    return Path(os.environ.get("AWAPOSE_CACHE") or platformdirs.user_cache_path("awapose_ext")) / "networks"


def _cached_onnx(network: Network, example: Tensor, structure: str) -> bytes:
    key = repr((__version__, torch.__version__, network.digest, structure, example.shape[1:]))
    path = cache_folder() / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.onnx"
    with contextlib.suppress(OSError):
        os.utime(path)
        return path.read_bytes()
    model = to_onnx(network, example)
    try:
        write_bytes(path, model)
        for old in sorted(path.parent.glob("*.onnx"), key=os.path.getmtime)[:-_CACHED_MODELS]:
            old.unlink(missing_ok=True)
    except (InputError, OSError) as error:
        log.warning("The converted model is not kept for next time: %s", error)
    return model


class OpenVINO:
    """Runs one image at a time on each of `streams` shares of the cores, so no result depends on its batch."""

    def __init__(self, onnx: bytes, shape: Sequence[int], bf16: bool, streams: int = 2) -> None:
        ov, threads = import_openvino(), torch.get_num_threads()
        core = ov.Core()
        model = core.read_model(onnx)
        model.reshape([1, *shape])
        settings = dict(
            INFERENCE_PRECISION_HINT="bf16" if bf16 else "f32",
            INFERENCE_NUM_THREADS=threads,
            NUM_STREAMS=min(streams, threads),
            ENABLE_CPU_PINNING=False,  # or every rank would take the same cores
        )
        compiled = core.compile_model(model, "CPU", settings)
        self.shapes = [tuple(output.shape)[1:] for output in compiled.outputs]
        self.queue = ov.AsyncInferQueue(compiled, settings["NUM_STREAMS"])
        self.share = lambda array: ov.Tensor(array, shared_memory=True)

    @classmethod
    def from_network(cls, network: Network, example: Tensor, structure: str, bf16: bool) -> "OpenVINO":
        # A pose model always has a crop and its mirror image to run side by side. A detector has one image.
        return cls(_cached_onnx(network, example, structure), example.shape[1:], bf16, 1 if network.features else 2)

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
        return [torch.from_numpy(output) for output in outputs]
