"""A model's backbone and neck on the fast path in training."""

import logging
import shutil
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import torch
from mmengine.logging import print_log
from torch import Tensor

from awapose_ext.engines.precision import in_low_precision


def can_compile(device: torch.device) -> bool:
    """Whether this is a GPU for which `torch.compile` has what it needs: Triton and a C compiler."""
    if device.type != "cuda" or torch.cuda.get_device_capability(device) < (7, 0):
        return False
    return find_spec("triton") is not None and shutil.which("gcc") is not None


class FastTrunk:
    """Stands in for a model's `extract_feat`. Validation still takes the plain float32 path.

    Only the images are made channels-last, and the convolutions follow them. The weights keep their layout, since
    DDP, optimiser states and weight averages all record it before any hook runs.
    """

    def __init__(
        self, model: Any, device: torch.device, dtype: torch.dtype | None, layout: torch.memory_format
    ) -> None:
        """`layout` is that of the float32 features that it returns."""
        self.model, self.device, self.plain = model, device, model.extract_feat
        self.fast = in_low_precision(self.plain, device, dtype, layout)
        self.compiled: Callable[[Tensor], Any] | None = None
        self.sizes: set[torch.Size] = set()

    @property
    def has_one_size(self) -> bool:
        return len(self.sizes) == 1

    def __call__(self, inputs: Tensor) -> Any:
        if not self.model.training:
            return self.plain(inputs)
        self.sizes.add(inputs.shape[1:])
        inputs = inputs.contiguous(memory_format=torch.channels_last)
        if self.compiled and not self.has_one_size:
            self._stop_compiling("the images vary in size")
        if self.compiled:
            try:
                return self.compiled(inputs)
            except torch._dynamo.exc.TorchDynamoException as error:
                self._stop_compiling(f"it failed: {error}")
        return self.fast(inputs)

    def compile(self) -> None:
        """An epoch's short last batch is compiled too. Outside the CUDA graphs' pool it would double the memory."""
        mode = "reduce-overhead" if self.device.type == "cuda" else None  # CUDA graphs: HRNet is many small kernels
        self.compiled = torch.compile(self.fast, mode=mode, dynamic=False)

    def begin_step(self) -> None:
        if not self.compiled:
            return
        for parameter in self.model.parameters():
            if parameter.grad is not None:  # being accumulated, in memory that the graph is about to write over
                parameter.grad = parameter.grad.clone()
        torch.compiler.cudagraph_mark_step_begin()

    def _stop_compiling(self, why: str) -> None:
        print_log(f"Going on without compiling, as {why}", "current", logging.WARNING)
        self.compiled = None
        torch.compiler.reset()  # frees the graphs' pool
