"""Loss scaling for float16, in which a heatmap's gradients would round to nothing."""

from contextlib import AbstractContextManager
from typing import Any

import torch
from mmengine.optim import AmpOptimWrapper, OptimWrapper
from torch import nn


class ScaledOptimWrapper(AmpOptimWrapper):
    """`AmpOptimWrapper` without its autocast around the whole step, so that heads and losses stay in float32."""

    def optim_context(self, model: nn.Module) -> AbstractContextManager[None]:
        return OptimWrapper.optim_context(self, model)


def scale_losses(wrapper: Any, device: torch.device) -> None:
    """Turn a plain `OptimWrapper` into a `ScaledOptimWrapper`. In place, since the schedulers already hold it."""
    wrapper.__class__ = ScaledOptimWrapper
    wrapper.loss_scaler, wrapper._scale_update_param = torch.amp.GradScaler(device.type), None
