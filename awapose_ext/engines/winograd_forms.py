"""The two forms of Winograd's convolution: large tiles for float32, and pairs of rows for bfloat16."""

from functools import cache
from typing import Any, Protocol

import numpy as np
import torch

from awapose_ext.compat.no_telemetry import import_openvino
from awapose_ext.poses import Array

Pieces = list[Any]
"""A map as the outputs of some OpenVINO nodes."""

_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)
_FEWEST_TILES = 6
"""Along a side. With fewer, reading the larger weights takes longer than multiplying."""
_LEAST_WORK = 2_000_000
"""Pixels times channels squared. In a smaller convolution the extra steps cost more than they save."""
_OUTSIDE = 1 << 30
"""`Gather` gives zeros for an index that is out of range, and that is the padding."""


class Form(Protocol):
    """A way to cut up (1, C, H, W) maps of one shape."""

    def cut(self, whole: Any) -> Pieces: ...

    def join(self, pieces: Pieces) -> Any: ...

    def convolve(self, pieces: Pieces, kernel: Array, bias: Array, shortcut: Pieces | None) -> Pieces:
        """`kernel` is (C, C, 3, 3), and `bias` (1, C, 1, 1)."""


def _ops() -> Any:
    return import_openvino().opset13


def _constant(values: Any, dtype: type = np.float32) -> Any:
    return _ops().constant(np.ascontiguousarray(values, dtype))


def _bfloat16(values: torch.Tensor) -> Any:
    ov = import_openvino()
    tensor = ov.Tensor(ov.Type.bf16, list(values.shape))
    torch.from_numpy(tensor.data).view(torch.bfloat16).copy_(values)  # NumPy has no such type
    return ov.op.Constant(tensor, shared_memory=True)


@cache
def matrices(outputs: int) -> tuple[Array, Array, Array]:
    """For F(outputs, 3): `after @ ((kernel @ g) * (before @ d))` slides the three values `g` along `d`."""

    def powers(count: int) -> Array:
        return np.vstack([np.vander(_POINTS[: outputs + 1], count, increasing=True), np.eye(count)[-1]])

    return np.linalg.inv(powers(outputs + 2)).T, powers(3), powers(outputs).T


class Tiles:
    """Tiles of up to 6 x 6, for up to five times fewer multiplications. Only float32 can afford their rounding.

    The one piece has a row of channels for each pixel, ordered by place in the tile and then by tile. Each step is
    then one product of matrices.
    """

    def __init__(self, channels: int, height: int, width: int) -> None:
        self.channels, self.size = channels, (height, width)
        self.tile = high, wide = tuple(int(np.clip(side // _FEWEST_TILES, 2, 6)) for side in self.size)
        down, across = -(-height // high), -(-width // wide)
        self.count = down * across
        rows = np.arange(high * wide * self.count).reshape(high, wide, down, across)
        self.row_of = rows.transpose(2, 0, 3, 1).reshape(down * high, -1)[:height, :width]
        padded = np.pad(
            self.row_of, [(1, down * high - height + 1), (1, across * wide - width + 1)], constant_values=-1
        )
        windows = np.lib.stride_tricks.sliding_window_view(padded, (high + 2, wide + 2))[::high, ::wide]
        self.windows = _constant(np.where(windows < 0, _OUTSIDE, windows).transpose(2, 3, 0, 1).ravel(), np.int32)
        self.before, kernels, self.after = zip(*map(matrices, self.tile), strict=True)
        self.kernel = torch.from_numpy(np.kron(*kernels)).float()

    def cut(self, whole: Any) -> Pieces:
        ops, pixels = _ops(), np.full(self.count * np.prod(self.tile), _OUTSIDE)
        pixels[self.row_of.ravel()] = np.arange(self.row_of.size)
        return [ops.gather(self._rows(ops.transpose(whole, [0, 2, 3, 1])), _constant(pixels, np.int32), 0)]

    def join(self, pieces: Pieces) -> Any:
        pixels = _ops().gather(self._rows(pieces[0]), _constant(self.row_of[None], np.int32), 0)
        return _ops().transpose(pixels, [0, 3, 1, 2])

    def convolve(self, pieces: Pieces, kernel: Array, bias: Array, shortcut: Pieces | None) -> Pieces:
        ops, channels = _ops(), self.channels
        weights = (self.kernel @ torch.from_numpy(kernel.reshape(-1, 9)).T).view(-1, channels, channels)
        spectra = self._transform(ops.gather(self._rows(pieces[0]), self.windows, 0), *self.before)
        products = ops.matmul(ops.reshape(spectra, [-1, self.count, channels], False), _constant(weights), False, True)
        sums = ops.add(self._rows(self._transform(products, *self.after)), _constant(bias.reshape(1, -1)))
        return [ops.add(sums, shortcut[0]) if shortcut else sums]

    def _rows(self, values: Any) -> Any:
        return _ops().reshape(values, [-1, self.channels], False)

    def _transform(self, values: Any, down: Array, across: Array) -> Any:
        ops = _ops()
        values = ops.matmul(_constant(down), ops.reshape(values, [down.shape[1], -1], False), False, False)
        values = ops.reshape(values, [len(down), across.shape[1], -1], False)
        return ops.matmul(_constant(across), values, False, False)


class RowPairs:
    """F(2, 3) down the rows: four 1x3 convolutions do the work of six. The pieces are the even and the odd rows."""

    def __init__(self, channels: int, height: int, width: int) -> None:
        self.shape = [1, channels, height, width]
        step = torch.tensor([[1.0], [-1.0]]).repeat(channels, 1, 1, 1, 1)
        self.step, self.back_step = _bfloat16(step), _bfloat16(-step)

    def cut(self, whole: Any) -> Pieces:
        whole = _ops().convert(whole, "bf16")
        return [_ops().slice(whole, [first], [self.shape[2]], [2], [2]) for first in (0, 1)]

    def join(self, pieces: Pieces) -> Any:
        return _ops().convert(_ops().reshape(_ops().concat(pieces, 3), self.shape, False), "f32")

    def convolve(self, pieces: Pieces, kernel: Array, bias: Array, shortcut: Pieces | None) -> Pieces:
        ops, (even, odd) = _ops(), pieces
        top, middle, bottom = torch.from_numpy(kernel).split(1, dim=2)
        above = ops.group_convolution(odd, self.step, [1, 1], [1, 0], [0, 0], [1, 1])
        below = ops.group_convolution(even, self.back_step, [1, 1], [0, 0], [1, 0], [1, 1])

        def across(rows: Any, weights: torch.Tensor) -> Any:
            return ops.convolution(rows, _bfloat16(weights), [1, 1], [0, 1], [0, 1], [1, 1])

        total = ops.add(across(ops.add(even, odd), (top + middle + bottom) / 2), _bfloat16(torch.from_numpy(bias)))
        difference = across(ops.subtract(odd, even), (top - middle + bottom) / 2)
        sums = [ops.add(total, difference), ops.subtract(total, difference)]
        if shortcut:
            sums = list(map(ops.add, sums, shortcut))
        return [ops.add(across(above, top), sums[0]), ops.add(across(below, bottom), sums[1])]


def tiles(channels: int, height: int, width: int) -> Form | None:
    return Tiles(channels, height, width) if channels**2 * height * width >= _LEAST_WORK else None


def row_pairs(channels: int, height: int, width: int) -> Form | None:
    fits = channels**2 * height * width >= _LEAST_WORK and height % 2 == 0
    return RowPairs(channels, height, width) if fits else None
