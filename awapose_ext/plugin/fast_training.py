"""Faster training steps under the stock runner, for the same model and the same checkpoints."""

import socket
import time
from typing import Any

import torch
from mmengine.dist import all_gather_object
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.optim import AmpOptimWrapper, OptimWrapper
from mmengine.registry import HOOKS
from torch import Tensor, nn

from awapose_ext.allocator import keep_freed_memory
from awapose_ext.engines.precision import in_low_precision, low_precision, precision_name
from awapose_ext.errors import InputError
from awapose_ext.formats.images import lift_pillows_limit
from awapose_ext.plugin.fast_trunk import FastTrunk, can_compile
from awapose_ext.plugin.job_memory import memory_limit
from awapose_ext.plugin.loss_scaling import scale_losses

_TIMED_STEPS = range(3, 8)
_SECONDS_THAT_REPAY_COMPILING = 1200


def bare_model(runner: Any) -> Any:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


@HOOKS.register_module()
class FastTrainingHook(Hook):
    """16 bits with the head and the loss in float32, channels-last, a fused optimiser, and the fast input pipeline.

    A top-level `fast = False` in the config turns all of it off, which leaves the plain float32 reference.

    Args:
        compile: By default the backbone is compiled on a GPU, if the rest of the run will repay it.
        cache_gb: The most temporary space for decoded photos on each machine, and the most memory for a frozen
            backbone's features in each rank.
        precision: 'bfloat16', 'float16' or 'float32'. By default the first that the device computes in itself.
    """

    priority = "ABOVE_NORMAL"

    def __init__(
        self, compile: bool | None = None, cache_gb: float | None = None, precision: str | None = None
    ) -> None:
        if precision not in (None, "bfloat16", "float16", "float32"):
            raise InputError(f"default_hooks.fast.precision is {precision!r}; expected bfloat16, float16 or float32")
        self.compile, self.cache_gb, self.precision = compile, cache_gb, precision
        self.trunk: FastTrunk | None = None
        self.steps, self.started = 0, 0.0

    def before_run(self, runner: Any) -> None:
        """The loss scale is set up before a checkpoint is resumed, which restores it."""
        self.device = next(runner.model.parameters()).device
        self.low: torch.dtype | None = None
        wrapper = runner.optim_wrapper
        if not runner.cfg.get("fast", True) or isinstance(wrapper, AmpOptimWrapper):  # `--amp` keeps its own format
            return
        low = getattr(torch, self.precision) if self.precision else low_precision(self.device)
        if low == torch.bfloat16:
            self.low = low
        elif low == torch.float16 and type(wrapper) is OptimWrapper:
            self.low = low
            scale_losses(wrapper, self.device)

    def before_train(self, runner: Any) -> None:
        fast, model = runner.cfg.get("fast", True), bare_model(runner)
        if self.device.type == "cpu":
            lift_pillows_limit()
        if fast:
            if self.device.type == "cpu":
                keep_freed_memory()
            if hasattr(model, "head"):
                self._speed_up_pose(model, runner)
            else:
                self._speed_up_detector(model)
            amp = self.low is None and isinstance(runner.optim_wrapper, AmpOptimWrapper)
            precision = "the optimiser wrapper's mixed precision" if amp else precision_name(self.low)
            runner.logger.info(f"Fast training in {precision}. `--cfg-options fast=False` gives the plain path.")
        _set_fused(runner.optim_wrapper, fast and self.device.type in ("cpu", "cuda"))

    def _speed_up_pose(self, model: Any, runner: Any) -> None:
        from awapose_ext.plugin.pose.fast_input import speed_up_input
        from awapose_ext.plugin.pose.feature_cache import FeatureCache

        budget = None if self.cache_gb is None else int(self.cache_gb * 1e9)
        if FeatureCache.suits(model, runner.train_dataloader.dataset):
            # The photo cache may take half of the job's memory, so the ranks' features get half of the rest.
            ranks = all_gather_object(host := socket.gethostname()).count(host)
            model.extract_feat = FeatureCache(
                model, self.low, memory_limit() // 4 // ranks if budget is None else budget
            )
            self._lower_in_training(model.head.body)
        else:
            model.extract_feat = self.trunk = FastTrunk(model, self.device, self.low, torch.contiguous_format)
        speed_up_input(runner.train_dataloader, model.data_preprocessor, budget)
        _restart_workers(runner.train_loop)
        model.train_cfg["compute_acc"] = False  # it copies every heatmap to the CPU; validation has the score

    def _speed_up_detector(self, model: Any) -> None:
        """A third of Faster R-CNN's arithmetic is in the proposal head's convolution."""
        model.extract_feat = self.trunk = FastTrunk(model, self.device, self.low, torch.preserve_format)
        if head := getattr(model, "rpn_head", None):
            self._lower_in_training(head)

    def _lower_in_training(self, module: Any) -> None:
        plain, fast = module.forward, in_low_precision(module.forward, self.device, self.low)
        module.forward = lambda features: (fast if module.training else plain)(features)

    def before_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None) -> None:
        if self.trunk is None:
            return
        if self.steps == _TIMED_STEPS.start:
            self.started = time.monotonic()
        elif self.steps == _TIMED_STEPS.stop and self.trunk.has_one_size:
            torch.backends.cudnn.benchmark = not runner.deterministic
            if self._repays_compiling(runner) if self.compile is None else self.compile:
                runner.logger.info(
                    "Compiling the backbone, which takes some minutes the first time, and again for an epoch's short "
                    "last batch. `--cfg-options default_hooks.fast.compile=False` goes without."
                )
                self.trunk.compile()
        self.trunk.begin_step()
        self.steps += 1

    def _repays_compiling(self, runner: Any) -> bool:
        """SyncBN would break the graph at every layer."""
        left = (time.monotonic() - self.started) / len(_TIMED_STEPS) * (runner.max_iters - runner.iter)
        synced = any(isinstance(module, nn.SyncBatchNorm) for module in runner.model.modules())
        if synced or runner.cfg.get("compile") or not can_compile(self.device):
            return False
        return left > _SECONDS_THAT_REPAY_COMPILING


def _restart_workers(loop: Any) -> None:
    """An iteration-based loop starts its workers as it is built, so they would keep the plain pipeline."""
    if hasattr(loop, "dataloader_iterator"):
        loop.dataloader._iterator = None  # where persistent workers are kept
        loop.dataloader_iterator = type(loop.dataloader_iterator)(loop.dataloader)


def _set_fused(wrapper: Any, fused: bool) -> None:
    """Also fit a resumed state to its parameter: a fused step assumes that the two are laid out alike.

    Fused SGD is left out, since it fails on a parameter whose first gradient comes later than the others'.
    """
    optimizer = getattr(wrapper, "optimizer", None)
    if optimizer is None or "fused" not in optimizer.defaults:
        return
    fused = fused and isinstance(optimizer, torch.optim.Adam | torch.optim.AdamW)
    for group in optimizer.param_groups:
        group["fused"] = fused or optimizer.defaults["fused"]
        for parameter in group["params"]:
            state = optimizer.state.get(parameter, {})
            for key, value in state.items():
                if key == "step":
                    state[key] = value.to(parameter.device if group["fused"] else "cpu")
                elif isinstance(value, Tensor) and value.shape == parameter.shape:
                    state[key] = torch.empty_like(parameter).copy_(value)
