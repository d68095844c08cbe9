"""Running a network on a CPU with OpenVINO, by way of ONNX. It needs no compiler."""

import contextlib
import hashlib
import io
import logging
import os
import platform
import warnings
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import torch
from torch import Tensor

from awapose_ext import __version__
from awapose_ext.compat.no_telemetry import import_openvino
from awapose_ext.engines.network import Network
from awapose_ext.engines.winograd import with_winograd
from awapose_ext.errors import InputError
from awapose_ext.formats.files import write_bytes

log = logging.getLogger(__name__)

INPUT = "images"
_CACHED_MODELS = 8


@cache
def core() -> Any:
    """One for the process's life. OpenVINO's CPU plugin gives the thread that loads it a signal stack, and frees that
    when its last core goes. If that happens in another thread, the next signal kills the process.
    """
    return import_openvino().Core()


def to_onnx(network: Network, example: Tensor, free_batch: bool) -> bytes:
    """The network for images of the example's size."""
    buffer: Any = io.BytesIO()
    with torch.inference_mode(False), torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        example = torch.zeros(example.shape)
        names = [f"output{i}" for i in range(len(network(example)))] if free_batch else None
        free = names and {name: {0: "batch"} for name in (INPUT, *names)}
        # The tracing exporter takes a tenth of the time of the torch.export one on HRNet.
        torch.onnx.export(
            network,
            (example,),
            buffer,
            input_names=[INPUT],
            output_names=names,
            dynamic_axes=free or None,
            do_constant_folding=free_batch,  # OpenVINO does its own
            dynamo=False,
        )
    return buffer.getvalue()


def cache_path(network: Network, shape: Sequence[int], structure: str, bf16: bool) -> Path:
    """Where the network is kept once it has been compiled for this processor and these settings."""
    ov = import_openvino()
    machine = (ov.get_version(), core().get_property("CPU", "FULL_DEVICE_NAME"), platform.node())
    key = repr((__version__, machine, _settings(bf16, network), network.digest, structure, tuple(shape)))
    folder = Path(os.environ.get("AWAPOSE_CACHE") or platformdirs.user_cache_path("awapose_ext"))
    return folder / "networks" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.blob"


def is_cached(network: Network, shape: Sequence[int], structure: str, bf16: bool) -> bool:
    return find_spec("openvino") is not None and cache_path(network, shape, structure, bf16).is_file()


def _settings(bf16: bool, network: Network | None) -> dict[str, Any]:
    threads = torch.get_num_threads()
    # A pose model has a crop and its mirror image to run side by side. A detector has one image.
    streams = 1 if network is not None and network.features else min(2, threads)
    return dict(
        INFERENCE_PRECISION_HINT="bf16" if bf16 else "f32",
        INFERENCE_NUM_THREADS=threads,
        NUM_STREAMS=streams,
        ENABLE_CPU_PINNING=False,  # or every rank would take the same cores
    )


def _compile(onnx: bytes, shape: Sequence[int], settings: dict[str, Any]) -> Any:
    model = core().read_model(onnx)
    model.reshape([1, *shape])
    return core().compile_model(model, "CPU", settings)


def _keep(compiled: Any, path: Path) -> None:
    try:
        write_bytes(path, compiled.export_model().getvalue())
        for old in sorted(path.parent.glob("*.blob"), key=os.path.getmtime)[:-_CACHED_MODELS]:
            old.unlink(missing_ok=True)
    except (InputError, OSError) as error:
        log.warning("The converted model is not kept for next time: %s", error)


class OpenVINO:
    """Runs one image at a time on each share of the cores, so no result depends on its batch."""

    def __init__(self, compiled: Any) -> None:
        ov = import_openvino()
        self.shapes = [tuple(output.shape)[1:] for output in compiled.outputs]
        self.queue = ov.AsyncInferQueue(compiled, compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS"))
        self.share = lambda array: ov.Tensor(array, shared_memory=True)

    @classmethod
    def from_onnx(cls, onnx: bytes, shape: Sequence[int], bf16: bool) -> "OpenVINO":
        return cls(_compile(onnx, shape, _settings(bf16, None)))

    @classmethod
    def from_network(cls, network: Network, example: Tensor, structure: str, bf16: bool) -> "OpenVINO":
        path, settings = cache_path(network, example.shape[1:], structure, bf16), _settings(bf16, network)
        with contextlib.suppress(OSError, RuntimeError):  # absent or damaged: make it again
            os.utime(path)
            return cls(core().import_model(path.read_bytes(), "CPU", settings))
        compiled = _compile(to_onnx(with_winograd(network), example, free_batch=False), example.shape[1:], settings)
        _keep(compiled, path)
        return cls(compiled)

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
