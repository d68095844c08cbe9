"""Replaying a network's kernels as one CUDA graph. HRNet is a thousand small ones, whose launches cost the most."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

_STEP = 8
_LARGEST = 64


def padded_size(count: int) -> int:
    """A graph has one batch size, so batches are padded to one of a few."""
    return 2 if count <= 2 else -(-count // _STEP) * _STEP


class CudaGraphs:
    """Runs `function` on images of one size, with one graph for each padded batch size."""

    def __init__(self, function: Callable[[Tensor], Sequence[Tensor]], exact_batch: bool = False) -> None:
        self.function, self.exact_batch = function, exact_batch
        self.graphs: dict[int, tuple[Tensor, Callable[[], None], Sequence[Tensor]]] = {}
        self.pool: Any = None

    def __call__(self, images: Tensor) -> Sequence[Tensor]:
        parts = [self._replay(part) for part in images.split(_LARGEST)]
        return parts[0] if len(parts) == 1 else [torch.cat(column) for column in zip(*parts, strict=True)]

    def _replay(self, images: Tensor) -> list[Tensor]:
        size = len(images) if self.exact_batch else padded_size(len(images))
        if size not in self.graphs:
            inputs = images.new_zeros((size, *images.shape[1:])).contiguous(memory_format=torch.channels_last)
            self.graphs[size] = (inputs, *self.capture(inputs))
        inputs, replay, outputs = self.graphs[size]
        inputs[: len(images)] = images
        replay()
        return [output[: len(images)].clone() for output in outputs]  # the graphs share their memory

    def capture(self, inputs: Tensor) -> tuple[Callable[[], None], Sequence[Tensor]]:
        """A function that recomputes the returned outputs in place, from whatever `inputs` then holds."""
        with torch.cuda.device(inputs.device):
            stream = torch.cuda.Stream()
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                self.function(inputs)  # cuDNN chooses its kernels and workspaces outside the graph
            torch.cuda.current_stream().wait_stream(stream)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool=self.pool, stream=stream, capture_error_mode="thread_local"):
                outputs = self.function(inputs)
        self.pool = graph.pool()
        return graph.replay, outputs
