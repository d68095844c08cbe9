"""The dense part of a model, as a module from images to a flat tuple of tensors, which any engine can run."""

import copy
import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from mmcv.cnn import fuse_conv_bn
from torch import Tensor, nn
from torch.utils._pytree import TreeSpec, tree_flatten, tree_unflatten

from awapose_ext.engines.precision import to_float32

_FOLDABLE = {"HRNet", "ResNet", "ResNetV1d", "ResNeXt", "MobileNetV2"}
"""Backbones in which each norm takes only the convolution declared before it, which is what mmcv's folding assumes."""


class Network(nn.Module):
    """`head(trunk(images))`, for (N, 3, H, W) normalised float32 images.

    Args:
        features: A detector's form. The trunk's features are returned too, and the head may share its low precision.
    """

    def __init__(self, model: Any, head: nn.Module | None, features: bool = False) -> None:
        super().__init__()
        self.trunk = nn.Sequential(model.backbone, *([model.neck] if model.with_neck else []))
        self.head, self.features = head, features
        self.low: torch.dtype | None = None
        self.layout: TreeSpec | None = None
        self.eval()

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        with torch.autocast(images.device.type, self.low, enabled=self.low is not None):
            features = self.trunk(images)
            dense = self.head(features) if self.features and self.head is not None else ()
        outputs: Any
        if self.features:  # a second stage is quicker on channels-last features
            layout = torch.contiguous_format if self.head is None else torch.preserve_format
            outputs = to_float32(features, layout), to_float32(dense, torch.contiguous_format)
        else:
            assert self.head is not None
            outputs = to_float32(self.head(to_float32(features)), torch.contiguous_format)
        flat, self.layout = tree_flatten(outputs)
        return tuple(flat)

    def nest(self, flat: Sequence[Tensor]) -> Any:
        """An engine's outputs in the shape that the model's own code expects."""
        assert self.layout is not None, "every engine runs the network once before it takes over"
        return tree_unflatten(flat, self.layout)

    def fold_norms(self) -> None:
        backbone = self.trunk[0]
        convolutions = (type(m).__name__ for m in backbone.modules() if isinstance(m, nn.Conv2d))
        if type(backbone).__name__ in _FOLDABLE and set(convolutions) == {"Conv2d"}:
            fuse_conv_bn(backbone).requires_grad_(False)

    def in_precision(self, dtype: torch.dtype | None) -> "Network":
        """A channels-last twin that computes in `dtype`. Its weights are cast once, not by autocast at every call."""
        shared = {id(tensor): tensor for tensor in (*self.parameters(), *self.buffers())}
        twin = copy.deepcopy(self, shared)
        twin.low = dtype
        for module in (twin if self.features else twin.trunk).modules():
            if type(module).__name__ in ("Conv2d", "Linear"):
                for name, weight in list(module.named_parameters(recurse=False)):
                    layout = torch.channels_last if weight.ndim == 4 else torch.preserve_format
                    setattr(module, name, nn.Parameter(weight.to(dtype or weight.dtype, memory_format=layout), False))
        return twin

    @cached_property
    def digest(self) -> str:
        return weights_digest(self)


def weights_digest(module: nn.Module) -> str:
    total = hashlib.sha256()
    for name, tensor in module.state_dict().items():
        total.update(name.encode())
        total.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return total.hexdigest()
