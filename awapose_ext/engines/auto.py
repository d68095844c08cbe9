"""Ways to run a `Network`. The default starts at once, and prepares a faster one when the work repays it."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Protocol

import torch
from torch import Tensor

from awapose_ext.allocator import returning_memory
from awapose_ext.engines.cuda_graphs import CudaGraphs
from awapose_ext.engines.network import Network
from awapose_ext.engines.openvino_engine import convert
from awapose_ext.engines.precision import low_precision, precision_name
from awapose_ext.options import Effort

log = logging.getLogger(__name__)

Run = Callable[[Tensor], Sequence[Tensor]]
SECONDS_BEFORE_PREPARING = {"cuda": 2.0, "cpu": 5.0}
"""By then torch has gained on stock about what preparing costs."""
MOST_SIZES = 4
"""Each image size needs an engine of its own. Further sizes stay in torch."""
_GREATEST_DIFFERENCE = 0.2
"""Between the two engines' outputs, relative to their size. Rounding gives a few percent; a mistranslation far more."""


class Engine(Protocol):
    """From (N, 3, H, W) normalised images to the network's outputs."""

    def __call__(self, images: Tensor) -> Sequence[Tensor]: ...

    def settle(self, prepare: Effort) -> None:
        """Prepare each image size as it first comes, or use none that is prepared, whatever work came before."""

    @property
    def name(self) -> str: ...


class Fixed:
    """An engine with nothing to choose."""

    def __init__(self, run: Run, name: str) -> None:
        self.run, self.name = run, name

    def __call__(self, images: Tensor) -> Sequence[Tensor]:
        return self.run(images)

    def settle(self, prepare: Effort) -> None:
        pass


class Auto:
    """Folded norms, channels-last and 16 bits in torch; then OpenVINO on a CPU, or CUDA graphs on a GPU."""

    def __init__(self, network: Network, device: torch.device) -> None:
        self.network, self.device = network, device
        network.fold_norms()
        self.seconds: dict[torch.Size, float] = defaultdict(float)
        self.settled: Effort | None = None
        self.most_images = 2 if device.type == "cpu" else 1 << 30  # on a CPU a few at a time stay in the cache
        self.can_prepare = device.type in SECONDS_BEFORE_PREPARING
        self.compute_in(low_precision(device))

    def compute_in(self, dtype: torch.dtype | None) -> None:
        """Start again in that format, or with None in float32."""
        self.low = dtype
        self.eager: Network | None = None
        self.prepared: dict[torch.Size, Run] = {}
        self.graphs = CudaGraphs(self._run_eagerly, exact_batch=self.network.features)

    @property
    def name(self) -> str:
        stage = "auto" if self.settled is None else ("eager", "briefly prepared", "prepared")[self.settled]
        return f"{stage} {self.device.type} {precision_name(self.low)}"

    def settle(self, prepare: Effort) -> None:
        self.settled = prepare

    def __call__(self, images: Tensor) -> Sequence[Tensor]:
        while True:
            try:
                outputs = self._run(images)
                break
            except torch.OutOfMemoryError:
                if not self.graphs.graphs and min(self.most_images, len(images)) == 1:
                    raise
            self._use_less_memory(len(images))  # only here is the failed call's memory free
        if self.low == torch.float16 and not all(output.isfinite().all() for output in outputs):
            log.warning("This model's values do not fit in float16, so it goes on in float32")
            self.compute_in(None)
            return self(images)
        return outputs

    def _use_less_memory(self, count: int) -> None:
        self.can_prepare, self.most_images = False, max(min(self.most_images, count) // 2, 1)
        log.warning(
            "%s is out of memory; going on without CUDA graphs, in batches of %d", self.device, self.most_images
        )
        self.compute_in(self.low)
        torch.cuda.empty_cache()

    def _run(self, images: Tensor) -> Sequence[Tensor]:
        if self.settled == Effort.NONE:
            return self._run_eagerly(images)
        shape = images.shape[1:]
        if shape not in self.prepared and self._is_due(shape):
            with returning_memory():
                self.prepared[shape] = self._prepare(images[:1])
        started = time.monotonic()
        outputs = self.prepared.get(shape, self._run_eagerly)(images)
        self.seconds[shape] += time.monotonic() - started
        return outputs

    def _is_due(self, shape: torch.Size) -> bool:
        if not self.can_prepare or len(self.prepared) >= MOST_SIZES:
            return False
        return bool(self.settled) or self.seconds[shape] > SECONDS_BEFORE_PREPARING[self.device.type]

    def _run_eagerly(self, images: Tensor) -> Sequence[Tensor]:
        eager = self.eager = self.eager or self.network.in_precision(self.low)
        parts = images.split(self.most_images)
        outputs = [eager(part.contiguous(memory_format=torch.channels_last)) for part in parts]
        self.network.layout = eager.layout
        return outputs[0] if len(outputs) == 1 else [torch.cat(column) for column in zip(*outputs, strict=True)]

    def _prepare(self, example: Tensor) -> Run:
        run: Run = self.graphs
        on_cpu = self.device.type == "cpu"
        expected = () if on_cpu else self._run_eagerly(example)
        try:
            if on_cpu:
                self.eager = None  # a second copy of the weights, which is soon made again
                run, expected = convert(self.network, example, self.low is not None, self.settled != Effort.BRIEF)
            for found, wanted in zip(run(example), expected, strict=True):
                if not torch.dist(found, wanted) <= _GREATEST_DIFFERENCE * wanted.norm() + 1e-3:
                    raise ValueError("its results differ from torch's")
        except Exception as error:  # any layer of any stock model may be one that the other runtime lacks
            log.warning("This model stays on the slower torch path: %s", str(error).strip().partition("\n")[0])
            return self._run_eagerly
        return run


def make_engine(network: Network, backend: str, device: torch.device) -> Engine:
    network.to(device)
    return Fixed(network, f"reference {device.type}") if backend == "reference" else Auto(network, device)
