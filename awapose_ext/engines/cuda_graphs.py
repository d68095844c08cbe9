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
    """Runs `function` with one graph for each image size and padded batch size. All share their working memory."""

    def __init__(self, function: Callable[[Tensor], Sequence[Tensor]], exact_batch: bool = False) -> None:
        self.function, self.exact_batch = function, exact_batch
        self.graphs: dict[tuple[int, ...], tuple[Tensor, Callable[[], None], Sequence[Tensor]]] = {}
        # Freed memory serves only the stream that used it, so sharing the pool takes one stream for every capture.
        self.pool: Any = None
        self.stream: Any = None

    def __call__(self, images: Tensor) -> Sequence[Tensor]:
        parts = [self._replay(part) for part in images.split(_LARGEST)]
        return parts[0] if len(parts) == 1 else [torch.cat(column) for column in zip(*parts, strict=True)]

    def _replay(self, images: Tensor) -> list[Tensor]:
        shape = (len(images) if self.exact_batch else padded_size(len(images)), *images.shape[1:])
        if shape not in self.graphs:
            inputs = images.new_zeros(shape).contiguous(memory_format=torch.channels_last)
            self.graphs[shape] = (inputs, *self.capture(inputs))
        inputs, replay, outputs = self.graphs[shape]
        inputs[: len(images)] = images
        replay()
        return [output[: len(images)].clone() for output in outputs]  # the next graph may write over them

    def capture(self, inputs: Tensor) -> tuple[Callable[[], None], Sequence[Tensor]]:
        """A function that recomputes the returned outputs in place, from whatever `inputs` then holds."""
        with torch.cuda.device(inputs.device):
            stream = self.stream = self.stream or torch.cuda.Stream()
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                self.function(inputs)  # cuDNN chooses its kernels and workspaces outside the graph
            torch.cuda.current_stream().wait_stream(stream)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool=self.pool, stream=stream, capture_error_mode="thread_local"):
                outputs = self.function(inputs)
        self.pool = graph.pool()
        return graph.replay, outputs
