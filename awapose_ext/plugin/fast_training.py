"""Faster training steps under the stock runner, for the same model and the same checkpoints."""

import logging
import time
from collections.abc import Callable
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.logging import print_log
from mmengine.model import is_model_wrapper
from mmengine.registry import HOOKS
from torch import Tensor, nn

from awapose_ext.engines.precision import can_compile, has_bf16, in_low_precision, keep_freed_memory

_TIMED_STEPS = range(3, 8)
_SECONDS_THAT_REPAY_COMPILING = 900


def bare_model(runner: Any) -> Any:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


class _Trunk:
    """Stands in for a model's `extract_feat`. Validation still takes the plain float32 path."""

    def __init__(self, model: Any, device: torch.device) -> None:
        self.model, self.plain = model, model.extract_feat
        self.fast = in_low_precision(self.plain, device, torch.bfloat16) if has_bf16(device) else self.plain
        self.compiled: dict[torch.Size, Callable[[Tensor], Any]] = {}
        self.shapes: list[torch.Size] = []

    def __call__(self, inputs: Tensor) -> Any:
        if not self.model.training:
            return self.plain(inputs)
        self.shapes = [*self.shapes[-len(_TIMED_STEPS) :], inputs.shape]
        inputs = inputs.contiguous(memory_format=torch.channels_last)
        if inputs.shape in self.compiled:
            try:
                return self.compiled[inputs.shape](inputs)
            except torch._dynamo.exc.TorchDynamoException as error:
                print_log(f"Going on without compiling, which failed: {error}", "current", logging.WARNING)
                self.compiled.clear()
        return self.fast(inputs)

    def compile(self, device: torch.device) -> None:
        """For the usual batch alone: an epoch's short last one is not worth a second compilation."""
        mode = "reduce-overhead" if device.type == "cuda" else None  # CUDA graphs: HRNet is many small kernels
        self.compiled[max(self.shapes, key=self.shapes.count)] = torch.compile(self.fast, mode=mode, dynamic=False)


@HOOKS.register_module()
class FastTrainingHook(Hook):
    """bfloat16 with the head and the loss in float32, channels-last, a fused optimiser, and the fast input pipeline.

    A top-level `fast = False` in the config turns all of it off, which leaves the plain float32 reference.

    Args:
        compile: By default the backbone is compiled on a GPU, if the rest of the run will repay it.
        cache_gb: The most temporary space for decoded photos. See `image_cache.default_budget`.
    """

    priority = "ABOVE_NORMAL"

    def __init__(self, compile: bool | None = None, cache_gb: float | None = None) -> None:
        self.compile, self.cache_gb = compile, cache_gb
        self.trunk: _Trunk | None = None
        self.steps, self.started = 0, 0.0

    def before_train(self, runner: Any) -> None:
        fast, model = runner.cfg.get("fast", True), bare_model(runner)
        self.device = device = next(model.parameters()).device
        if fast:
            keep_freed_memory()
            model.to(memory_format=torch.channels_last)
            model.extract_feat = self.trunk = _Trunk(model, device)
            if hasattr(model, "rpn_head"):
                _speed_up_detector(model, device)
            elif hasattr(model, "head"):
                from awapose_ext.plugin.pose.fast_input import speed_up_input

                budget = None if self.cache_gb is None else int(self.cache_gb * 1e9)
                speed_up_input(runner.train_dataloader, model.data_preprocessor, budget)
                _restart_workers(runner.train_loop)
                model.train_cfg["compute_acc"] = False  # it copies every heatmap to the CPU; validation has the score
            precision = "bfloat16" if has_bf16(device) else "float32, as this device has no bfloat16"
            runner.logger.info(f"Fast training in {precision}. `--cfg-options fast=False` gives the plain path.")
        _set_fused(runner.optim_wrapper.optimizer, fast and device.type in ("cpu", "cuda"))

    def before_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None) -> None:
        if self.trunk is None:
            return
        if self.steps == _TIMED_STEPS.start:
            self.started = time.monotonic()
        elif self.steps == _TIMED_STEPS.stop and len(set(self.trunk.shapes)) <= 2:
            torch.backends.cudnn.benchmark = not runner.deterministic
            left = (time.monotonic() - self.started) / len(_TIMED_STEPS) * (runner.max_iters - runner.iter)
            repays = can_compile(self.device) and left > _SECONDS_THAT_REPAY_COMPILING
            if repays if self.compile is None else self.compile:
                runner.logger.info(
                    "Compiling the backbone, which takes some minutes the first time. "
                    "`--cfg-options default_hooks.fast.compile=False` goes without."
                )
                self.trunk.compile(self.device)
        if self.trunk.compiled:
            torch.compiler.cudagraph_mark_step_begin()
        self.steps += 1


def _restart_workers(loop: Any) -> None:
    """An iteration-based loop starts its workers as it is built, so they would keep the plain pipeline."""
    if hasattr(loop, "dataloader_iterator"):
        loop.dataloader._iterator = None  # where persistent workers are kept
        loop.dataloader_iterator = type(loop.dataloader_iterator)(loop.dataloader)


def _speed_up_detector(model: nn.Module, device: torch.device) -> None:
    """A third of Faster R-CNN's arithmetic is in the proposal head's convolution."""
    if has_bf16(device):
        head: Any = model.rpn_head
        plain = head.forward
        fast = in_low_precision(plain, device, torch.bfloat16)
        head.forward = lambda features: (fast if model.training else plain)(features)


def _set_fused(optimizer: torch.optim.Optimizer, fused: bool) -> None:
    """Also fix a state resumed from the other path: a fused step assumes that it is laid out like its parameter."""
    if "fused" not in optimizer.defaults:
        return
    for group in optimizer.param_groups:
        group["fused"] = fused or optimizer.defaults["fused"]
        for parameter in group["params"]:
            state = optimizer.state.get(parameter, {})
            for key, value in state.items():
                if key == "step":
                    state[key] = value.to(parameter.device if group["fused"] else "cpu")
                elif isinstance(value, Tensor) and value.shape == parameter.shape:
                    state[key] = torch.empty_like(parameter).copy_(value)
