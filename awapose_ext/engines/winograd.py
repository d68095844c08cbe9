"""Residual 3x3 convolutions with a third fewer multiplications: Winograd's F(2, 3) down the rows.

A CPU runs HRNet's plain bfloat16 convolutions at its arithmetic peak, so only less arithmetic makes them faster. Rows
are taken in pairs, and four 1x3 convolutions then do the work of six. Doing the same across the columns would cost
more in memory traffic and rounding than it saves.
"""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

Rows = tuple[Tensor, Tensor]
"""An (N, C, H, W) map as its even rows and its odd rows."""


def _split(x: Tensor) -> Rows:
    return x[:, :, 0::2], x[:, :, 1::2]


def _join(rows: Rows, width: int) -> Tensor:
    _, channels, half, _ = map(int, rows[0].shape)
    return torch.cat(rows, dim=3).reshape(-1, channels, 2 * half, width)


def _is_plain(conv: Any) -> bool:
    shape = (conv.kernel_size, conv.stride, conv.padding, conv.dilation, conv.groups, conv.padding_mode)
    return type(conv).__name__ == "Conv2d" and shape == ((3, 3), (1, 1), (1, 1), (1, 1), 1, "zeros")


class _RowStep(torch.autograd.Function):
    """The difference of neighbouring rows, as a depthwise convolution with a row of padding at the top or the bottom.

    ONNX has that as one node. torch would export the padding as a dozen more, which makes exporting slow.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, kernel: Tensor, channels: int, top: int) -> Tensor:
        return functional.conv2d(functional.pad(x, (0, 0, top, 1 - top)), kernel, groups=channels)

    @staticmethod
    def symbolic(graph: Any, x: Any, kernel: Any, channels: int, top: int) -> Any:
        return graph.op("Conv", x, kernel, group_i=channels, pads_i=[top, 0, 1 - top, 0])


class _OnRows(nn.Module):
    def __init__(self, conv: Any) -> None:
        super().__init__()
        top, middle, bottom = conv.weight.split(1, dim=2)
        kernels = (top, (top + middle + bottom) / 2, (top - middle + bottom) / 2, bottom)
        self.kernels = nn.ParameterList(nn.Parameter(kernel.contiguous(), False) for kernel in kernels)
        self.bias, self.channels = conv.bias, conv.in_channels
        self.step = nn.Parameter(torch.tensor([[1.0], [-1.0]]).repeat(conv.in_channels, 1, 1, 1), False)
        self.back_step = nn.Parameter(-self.step, False)

    def forward(self, rows: Rows, shortcut: Rows | None = None) -> Rows:
        even, odd = rows
        above = _RowStep.apply(odd, self.step, self.channels, 1)
        below = _RowStep.apply(even, self.back_step, self.channels, 0)

        def across(x: Tensor, kernel: int, bias: Tensor | None = None) -> Tensor:
            return functional.conv2d(x, self.kernels[kernel], bias, padding=(0, 1))

        total, difference = across(even + odd, 1, self.bias), across(odd - even, 2)
        first, second = total + difference, total - difference
        if shortcut is not None:
            first, second = first + shortcut[0], second + shortcut[1]
        return across(above, 0) + first, across(below, 3) + second


class _Branch(nn.Module):
    """A run of residual blocks, through which the rows stay apart."""

    def __init__(self, plain: nn.Sequential) -> None:
        super().__init__()
        self.plain = plain
        self.firsts, self.seconds = (nn.ModuleList(_OnRows(getattr(b, n)) for b in plain) for n in ("conv1", "conv2"))

    @staticmethod
    def fits(module: nn.Module) -> bool:
        def is_basic(block: Any) -> bool:
            if type(block).__name__ != "BasicBlock" or block.downsample is not None:
                return False
            folded = all(isinstance(getattr(block, norm, None), nn.Identity) for norm in ("norm1", "norm2"))
            return folded and _is_plain(block.conv1) and _is_plain(block.conv2)

        return isinstance(module, nn.Sequential) and len(module) > 0 and all(map(is_basic, module))

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[2] % 2:
            return self.plain(x)
        rows = _split(x)
        for first, second in zip(self.firsts, self.seconds, strict=True):
            even, odd = first(rows)
            even, odd = second((even.relu(), odd.relu()), rows)
            rows = even.relu(), odd.relu()
        return _join(rows, int(x.shape[3]))


def with_winograd(module: Any) -> Any:
    """A twin of a float32 module for tracing, which computes the same. The module itself is not changed."""
    if _Branch.fits(module):
        return _Branch(module)
    twin = copy.copy(module)
    twin._modules = {name: child if child is None else with_winograd(child) for name, child in module._modules.items()}
    return twin
