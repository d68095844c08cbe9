"""Flat figures made of rounded strokes, which can be placed, painted and asked what they hide.

A point is a complex number, x + iy with y downwards, so that turning a limb is one multiplication.
"""

from __future__ import annotations

import cmath
import colorsys
import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from awapose_ext.drawing.strokes import disc, taper
from awapose_ext.poses import Array

Tint = tuple[float, float, float]
"""RGB, from 0 to 255."""


def towards(degrees: float) -> complex:
    """The unit step at an angle: 0 is right, 90 is down."""
    return cmath.rect(1, math.radians(degrees))


def tint(hue: float, saturation: float, value: float) -> Tint:
    red, green, blue = colorsys.hsv_to_rgb(hue % 1, saturation, value)
    return 255 * red, 255 * green, 255 * blue


def shade(colour: Tint, factor: float) -> Tint:
    red, green, blue = (min(255, part * factor) for part in colour)
    return red, green, blue


def as_xy(points: Array) -> Array:
    """(..., 2) x and y of complex points."""
    return np.stack([points.real, points.imag], axis=-1)


class Stroke(NamedTuple):
    """Two discs and the band between them."""

    start: complex
    end: complex
    start_radius: float
    end_radius: float
    colour: Tint


@dataclass
class Figure:
    """Strokes in painting order, and the named points that are in view."""

    strokes: list[Stroke] = field(default_factory=list)
    points: dict[str, complex] = field(default_factory=dict)

    def dot(self, centre: complex, radius: float, colour: Tint) -> None:
        self.strokes.append(Stroke(centre, centre, radius, radius, colour))

    def limb(self, joints: list[complex], radii: list[float], colour: Tint, rim: float = 0) -> None:
        """A chain of strokes through the joints, within a darker rim of the given width."""
        for grown, paint in ((rim, shade(colour, 0.45)), (0, colour))[not rim :]:
            for i in range(len(joints) - 1):
                self.strokes.append(Stroke(joints[i], joints[i + 1], radii[i] + grown, radii[i + 1] + grown, paint))

    def placed(self, origin: complex, scale: complex, *, mirrored: bool = False) -> Figure:
        """A copy that is mirrored left to right if asked, then scaled and turned by `scale`, then moved."""

        def move(point: complex) -> complex:
            return origin + scale * (-point.conjugate() if mirrored else point)

        size = abs(scale)
        return Figure(
            [Stroke(move(a), move(b), ra * size, rb * size, colour) for a, b, ra, rb, colour in self.strokes],
            {name: move(point) for name, point in self.points.items()},
        )

    def box(self) -> Array:
        """x1, y1, x2, y2 around all strokes."""
        ends = as_xy(np.array([stroke[:2] for stroke in self.strokes]))
        radii = np.array([stroke[2:4] for stroke in self.strokes])[..., None]
        return np.concatenate([(ends - radii).min(axis=(0, 1)), (ends + radii).max(axis=(0, 1))])

    def covers(self, points: Array) -> Array:
        """Which of (K,) complex points lie under a stroke."""
        start, end, start_radius, end_radius = np.array([s[:4] for s in self.strokes], complex).reshape(-1, 4).T
        axis, offset = end - start, points[:, None] - start
        along = ((offset * axis.conj()).real / np.maximum(np.abs(axis) ** 2, 1e-12)).clip(0, 1)
        return (np.abs(offset - along * axis) < (start_radius + along * (end_radius - start_radius)).real).any(axis=1)

    def hide_behind(self, nearer: Figure) -> None:
        """Forget the points that a nearer figure covers."""
        hidden = nearer.covers(np.array(list(self.points.values()), complex))
        self.points = {name: point for (name, point), gone in zip(self.points.items(), hidden, strict=True) if not gone}

    def paint(self, canvas: Array, dx: float = 0) -> None:
        for start, end, start_radius, end_radius, colour in self.strokes:
            a, b = (start.real + dx, start.imag), (end.real + dx, end.imag)
            disc(canvas, a, start_radius, colour)
            if start != end:
                taper(canvas, a, b, start_radius, end_radius, colour)
                disc(canvas, b, end_radius, colour)

    def paint_on_cylinder(self, canvas: Array) -> None:
        """Paint on a panorama, on both sides of the seam if the figure crosses it."""
        width = canvas.shape[1]
        left, _, right, _ = self.box()
        for turn in range(int((left - 2) // width), int((right + 2) // width) + 1):
            self.paint(canvas, -turn * width)
