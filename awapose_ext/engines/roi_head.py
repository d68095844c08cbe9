"""A two-stage detector's second stage on a CPU, where it otherwise takes longer than the fast backbone."""

from functools import partial
from typing import Any

import torch
from mmcv.ops import RoIAlign
from torch import Tensor, nn
from torch.nn import functional

from awapose_ext.engines.precision import in_low_precision


def _taps(start: Tensor, stop: Tensor, bins: int, samples: int, length: int) -> tuple[Tensor, Tensor]:
    """Along one axis, for R intervals: the (R, bins, T) cells that each bin reads, and their weights."""
    size = ((stop - start) / bins)[:, None, None]
    count = torch.full_like(size, samples) if samples > 0 else size.ceil().clamp(min=1)
    steps = torch.arange(int(count.max()))
    points = start[:, None, None] + size * (torch.arange(bins)[:, None] + (steps + 0.5) / count)
    shares = ((steps < count) & (points >= -1) & (points <= length) & (size > 0 if samples <= 0 else True)) / count
    points = points.clamp(0, length - 1)
    cells = points[..., :1].floor() + torch.arange(int(size.max().ceil()) + 2)
    weights = ((1 - (points[..., None, :] - cells[..., None]).abs()).clamp(min=0) * shares[..., None, :]).sum(dim=-1)
    return cells.clamp(max=length - 1).int(), weights


def roi_align(layer: RoIAlign, features: Tensor, rois: Tensor) -> Tensor:
    """An aligned, averaging `RoIAlign` as weighted sums of whole feature vectors.

    torchvision's CPU kernel takes one channel at a time on one core. This takes about a quarter as long.
    """
    _, channels, height, width = features.shape
    table = features.permute(0, 2, 3, 1).contiguous().view(-1, channels)
    x1, y1, x2, y2 = (rois[:, 1:] * layer.spatial_scale - 0.5).unbind(dim=1)
    pooled = features.new_empty(len(rois), *layer.output_size, channels)
    # Boxes of one rough shape go together, so that one long box does not pad all the others.
    spans = (torch.stack([y2 - y1, x2 - x1], dim=1) / torch.tensor(layer.output_size)).clamp(min=2).log2().ceil()
    # Detectors that do not clip their proposals give some that are inside out, or far larger than the image.
    usual = (x2 >= x1) & (y2 >= y1) & (x2 - x1 <= 2 * width) & (y2 - y1 <= 2 * height)
    if not usual.all():
        pooled[~usual] = RoIAlign.forward(layer, features, rois[~usual]).permute(0, 2, 3, 1)
    kinds = (spans[:, 0] * 64 + spans[:, 1]).where(usual, -1)
    for kind in kinds[usual].unique():
        group = torch.nonzero(kinds == kind)[:, 0]
        rows, down = _taps(y1[group], y2[group], layer.output_size[0], layer.sampling_ratio, height)
        columns, across = _taps(x1[group], x2[group], layer.output_size[1], layer.sampling_ratio, width)
        rows = (rows + rois[group, :1, None].int() * height) * width
        cells = (rows[:, :, None, :, None] + columns[:, None, :, None]).flatten(0, 2).flatten(1)
        weights = (down[:, :, None, :, None] * across[:, None, :, None]).reshape(cells.shape)
        sums = functional.embedding_bag(cells, table, mode="sum", per_sample_weights=weights)
        pooled[group] = sums.view(len(group), *layer.output_size, channels)
    return pooled.permute(0, 3, 1, 2)


def speed_up_roi_head(head: nn.Module, bf16: bool) -> None:
    """The layers that give scores and boxes stay in float32."""
    module: Any
    for name, module in head.named_modules():
        if type(module) is RoIAlign and module.aligned and module.pool_mode == "avg":
            module.forward = partial(roi_align, module)
        elif bf16 and isinstance(module, nn.Linear) and "shared_fcs" in name:
            module.to(torch.bfloat16).forward = in_low_precision(module.forward, torch.device("cpu"), torch.bfloat16)  # type: ignore[method-assign]
