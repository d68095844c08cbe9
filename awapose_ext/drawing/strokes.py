"""Anti-aliased shapes at sub-pixel positions, drawn in place on (H, W, 3) uint8 images. Points are x, y in pixels."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from awapose_ext.poses import Array

Point = Sequence[float] | Array
Paint = Sequence[float]
FONT = cv2.FONT_HERSHEY_SIMPLEX
_SHIFT = 4
_UNIT = 1 << _SHIFT


def disc(canvas: Array, centre: Point, radius: float, colour: Paint) -> None:
    position = (round(centre[0] * _UNIT), round(centre[1] * _UNIT))
    cv2.circle(canvas, position, round(radius * _UNIT), colour, cv2.FILLED, cv2.LINE_AA, _SHIFT)


def line(canvas: Array, start: Point, end: Point, thickness: float, colour: Paint) -> None:
    """A line with flat ends. cv2.line takes whole thicknesses only, and rounds them up to odd ones."""
    taper(canvas, start, end, max(thickness - 1, 0) / 2, max(thickness - 1, 0) / 2, colour)


def taper(canvas: Array, start: Point, end: Point, start_radius: float, end_radius: float, colour: Paint) -> None:
    """The band between two points, with a half-width at each."""
    (x0, y0), (x1, y1), a, b = start, end, start_radius, end_radius
    length = math.hypot(x1 - x0, y1 - y0) or 1.0
    u, v = (y0 - y1) / length, (x1 - x0) / length
    corners = ((x0 + a * u, y0 + a * v), (x1 + b * u, y1 + b * v), (x1 - b * u, y1 - b * v), (x0 - a * u, y0 - a * v))
    fixed = np.array([(round(x * _UNIT), round(y * _UNIT)) for x, y in corners], np.int32)
    cv2.fillConvexPoly(canvas, fixed, colour, cv2.LINE_AA, _SHIFT)


def tag(canvas: Array, text: str, foot: Point, height: float, ink: Paint, paper: Paint) -> None:
    """ASCII text, `height` pixels tall, on a plate that stands centred on `foot`, or as near as the canvas allows."""
    weight = max(1, round(height / 10))
    scale = cv2.getFontScaleFromHeight(FONT, round(height), weight)
    (text_width, text_height), _ = cv2.getTextSize(text, FONT, scale, weight)
    pad = round(height / 3)
    w, h = text_width + 2 * pad, text_height + 2 * pad
    x = round(max(0, min(foot[0] - w / 2, canvas.shape[1] - w)))
    y = round(max(0, min(foot[1] - h, canvas.shape[0] - h)))
    cv2.rectangle(canvas, (x, y), (x + w, y + h), paper, cv2.FILLED)
    cv2.putText(canvas, text, (x + pad, y + h - pad), FONT, scale, ink, weight, cv2.LINE_AA)
