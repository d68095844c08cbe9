"""A small heatmap head for a vision transformer's tokens, made to learn from few photos."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from mmpose.models.heads import HeatmapHead
from mmpose.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional

from awapose_ext.errors import InputError

_CELL_CHANNELS = 32
_GROUPS = 8
_NEAR = 1.2
"""In heatmap cells. A keypoint's confidence is its probability of lying about this near to where it is put."""


def _between(left: Tensor, maps: Tensor, right: Tensor) -> Tensor:
    """`left @ maps @ right`. OpenVINO uses 16 bits up to a graph's last matrix product, which would blur the peaks."""
    if not torch.jit.is_tracing():
        return left @ maps @ right
    return ((left[..., None] * maps.unsqueeze(-3)).sum(-2)[..., None] * right).sum(-2)


def _log_shares(logits: Tensor) -> Tensor:
    """From (N, K, H, W) to (N, K, H * W + 1): the log probability of each cell, and last that of no animal."""
    cells = logits.flatten(2)
    return functional.pad(cells, (0, 1), value=math.log(cells.shape[2])).log_softmax(dim=2)


@MODELS.register_module()
class HeatmapCrossEntropy(nn.Module):
    """Takes each map as a distribution over its cells and 'no animal', which a crop without any keypoint teaches.

    Unlike a squared error, it does not settle for an empty map.
    """

    def forward(self, logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        shares, targets = _log_shares(logits), functional.normalize(targets.flatten(2), p=1, dim=2)
        is_empty = weights.sum(dim=1, keepdim=True) == 0
        return -((targets * shares[..., :-1]).sum(dim=2) * weights + shares[..., -1] * is_empty).mean()


class _Body(nn.Module):
    """From tokens to cells of half their size. Dropping channels and whole tokens keeps it from learning the photos.

    Left and right, front and back can be told only from the whole animal. So each block reaches twice as far as the
    last, and is told on which side of the crop each feature lies, which says how the animal faces.
    """

    def __init__(self, in_channels: int, width: int, blocks: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.project = nn.Conv2d(in_channels, width, 1, bias=False)
        self.facing = nn.Linear(2 * width, blocks * width)
        self.norms = nn.ModuleList(nn.GroupNorm(_GROUPS, width) for _ in range(blocks))
        self.blocks = nn.ModuleList(nn.Conv2d(width, width, 3, padding=2**n, dilation=2**n) for n in range(blocks))
        self.split = nn.Sequential(
            nn.GroupNorm(_GROUPS, width),
            nn.GELU(),
            nn.Conv2d(width, 4 * _CELL_CHANNELS, 1),
            nn.PixelShuffle(2),
            nn.GELU(),
        )

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.project(functional.dropout2d(tokens, self.dropout, self.training))
        x = x - x.mean(dim=(2, 3), keepdim=True)  # what all tokens share is the scene and the breed
        if self.training:
            x = x * (torch.rand_like(x[:, :1]) >= self.dropout / 2)
        normalised = functional.group_norm(x, _GROUPS)
        profiles = normalised.mean(dim=2), normalised.mean(dim=3)
        moments = [(each * torch.linspace(-4, 4, each.shape[2], device=x.device)).mean(dim=2) for each in profiles]
        shifts = self.facing(torch.cat(moments, dim=1))[..., None, None].chunk(len(self.blocks), dim=1)
        for norm, block, shift in zip(self.norms, self.blocks, shifts, strict=True):
            x = x + block(functional.gelu(norm(x) + shift))
        return self.split(x)


def _resampling(pixels: int, cells: int, wanted: int) -> Tensor:
    """(wanted, cells) weights from cells that tile the crop to UDP's, whose first and last lie on its edge pixels."""
    places = (torch.linspace(0, pixels - 1, wanted) + 0.5) * 2 / pixels - 1
    grid = torch.stack([places, torch.zeros(wanted)], dim=-1)[None, None]
    return functional.grid_sample(torch.eye(cells)[None, :, None], grid, "bicubic", "border", False)[0, :, 0].T


def _nearness(cells: int) -> Tensor:
    steps = torch.arange(cells)
    return torch.exp(-((steps[:, None] - steps) ** 2) / (2 * _NEAR**2))


@MODELS.register_module()
class TokenHeatmapHead(HeatmapHead):
    """Gives logits in training, and otherwise heatmaps from 0 to 1. Its last convolution has a row for each keypoint.

    Args:
        decoder: A `UDPHeatmap` codec. A heatmap of twice the tokens' number a side suits it.
        patch: A token's side, in pixels of the crop.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        decoder: Mapping[str, Any],
        width: int = 96,
        blocks: int = 3,
        dropout: float = 0.35,
        patch: int = 14,
        loss: Mapping[str, Any] | None = None,
    ) -> None:
        if decoder["type"] != "UDPHeatmap":
            raise InputError(f"codec.type is {decoder['type']!r}; TokenHeatmapHead needs UDPHeatmap")
        super().__init__(
            _CELL_CHANNELS,
            out_channels,
            deconv_out_channels=None,
            final_layer=dict(kernel_size=3, padding=1),
            loss=loss or dict(type="HeatmapCrossEntropy"),
            decoder=decoder,
            init_cfg=[],  # torch's own
        )
        self.body = _Body(in_channels, width, blocks, dropout)
        for axis, pixels, cells in zip(("across", "down"), decoder["input_size"], decoder["heatmap_size"], strict=True):
            self.register_buffer(axis, _resampling(pixels, 2 * pixels // patch, cells), persistent=False)
            self.register_buffer(f"near_{axis}", _nearness(cells), persistent=False)

    def forward(self, feats: tuple[Tensor, ...]) -> Tensor:
        logits = _between(self.down, self.final_layer(self.body(feats[-1])), self.across.T)
        if self.training:
            return logits
        return _between(self.near_down, _log_shares(logits)[..., :-1].exp().view_as(logits), self.near_across)
