"""Ways to run a `Network`. The default starts at once, and prepares a faster one when the work repays it."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Protocol

import torch
from torch import Tensor

from awapose_ext.engines.cuda_graphs import CudaGraphs
from awapose_ext.engines.network import Network
from awapose_ext.engines.openvino_engine import OpenVINO, cache_path
from awapose_ext.engines.precision import has_bf16, keep_freed_memory, release_freed_memory

log = logging.getLogger(__name__)

Run = Callable[[Tensor], Sequence[Tensor]]
SECONDS_BEFORE_PREPARING = 2.0
SECONDS_BEFORE_CONVERTING = 10.0
"""On a CPU, for a network that is not in the cache. By then torch has gained on stock about what converting costs."""
_MOST_SHAPES = 4
_GREATEST_DIFFERENCE = 0.2
"""Between the two engines' outputs, relative to their size. Rounding gives a few percent; a mistranslation far more."""


class Engine(Protocol):
    """From (N, 3, H, W) normalised images to the network's outputs."""

    def __call__(self, images: Tensor) -> Sequence[Tensor]: ...

    def settle(self, prepare: bool) -> None:
        """Choose now, for all work to come, so that results do not depend on how much work came before."""

    @property
    def name(self) -> str: ...


class Fixed:
    """An engine with nothing to choose."""

    def __init__(self, run: Run, name: str) -> None:
        self.run, self.name = run, name

    def __call__(self, images: Tensor) -> Sequence[Tensor]:
        return self.run(images)

    def settle(self, prepare: bool) -> None:
        pass


class Auto:
    """Folded norms, channels-last and bfloat16 in torch; then OpenVINO on a CPU, or CUDA graphs on a GPU.

    Args:
        structure: Whatever else than the weights decides what the network computes. It is part of the cache's key.
    """

    def __init__(self, network: Network, device: torch.device, structure: str) -> None:
        self.network, self.device, self.structure = network, device, structure
        self.bf16 = has_bf16(device)
        if device.type == "cpu":
            keep_freed_memory()
        network.fold_norms()
        self.eager = network.in_precision(torch.bfloat16 if self.bf16 else None)
        self.prepared: dict[torch.Size, Run] = {}
        self.seconds: Counter[torch.Size] = Counter()
        self.settled: bool | None = None

    @property
    def name(self) -> str:
        stage = {None: "auto", True: "prepared", False: "eager"}[self.settled]
        return f"{stage} {self.device.type} {'bfloat16' if self.bf16 else 'float32'}"

    def settle(self, prepare: bool) -> None:
        self.settled = prepare
        if not prepare:
            self.prepared.clear()

    def __call__(self, images: Tensor) -> Sequence[Tensor]:
        shape = images.shape[1:]
        if shape not in self.prepared and self._is_due(shape):
            self.prepared[shape] = self._prepare(images[:1])
            release_freed_memory()
        started = time.monotonic()
        outputs = self.prepared.get(shape, self._run_eagerly)(images)
        self.seconds[shape] += time.monotonic() - started  # type: ignore[assignment]
        return outputs

    def _is_due(self, shape: torch.Size) -> bool:
        if self.settled is False or len(self.prepared) >= _MOST_SHAPES or self.device.type not in ("cpu", "cuda"):
            return False
        if (self.settled and not self.prepared) or self.seconds[shape] > SECONDS_BEFORE_CONVERTING:
            return True
        if self.seconds[shape] <= SECONDS_BEFORE_PREPARING:
            return False
        return self.device.type == "cuda" or cache_path(self.network, shape, self.structure, self.bf16).is_file()

    def _run_eagerly(self, images: Tensor) -> Sequence[Tensor]:
        # On a CPU a few images at a time stay in the cache, and are faster than the whole batch.
        parts = images.split(2 if self.device.type == "cpu" else len(images))
        outputs = [self.eager(part.contiguous(memory_format=torch.channels_last)) for part in parts]
        self.network.layout = self.eager.layout
        return outputs[0] if len(outputs) == 1 else [torch.cat(column) for column in zip(*outputs, strict=True)]

    def _prepare(self, example: Tensor) -> Run:
        expected = self._run_eagerly(example)
        run: Run
        try:
            if self.device.type == "cuda":
                run = CudaGraphs(self._run_eagerly, exact_batch=self.network.features)
            else:
                run = OpenVINO.from_network(self.network, example, self.structure, self.bf16)
            for found, wanted in zip(run(example), expected, strict=True):
                if not (found - wanted).norm() <= _GREATEST_DIFFERENCE * wanted.norm() + 1e-3:
                    raise ValueError("its results differ from torch's")
        except Exception as error:  # any layer of any stock model may be one that the other runtime lacks
            log.warning("This model stays on the slower torch path: %s", str(error).strip().partition("\n")[0])
            return self._run_eagerly
        return run


def make_engine(network: Network, backend: str, device: torch.device, structure: str) -> Engine:
    network.to(device)
    return Fixed(network, f"reference {device.type}") if backend == "reference" else Auto(network, device, structure)
