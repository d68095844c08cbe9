"""Backgrounds and clutter for the generated pictures."""

import cv2
import numpy as np

from awapose_ext.demo.figure import Figure, Tint, shade, tint, towards
from awapose_ext.poses import Array

_CELLS = 24


def _backdrop(size: tuple[int, int], horizon: float, above: Tint, below: Tint, rng: np.random.Generator) -> Array:
    """Two mottled fields of colour, (H, W, 3) uint8, whose left edge continues the right one."""
    width, height = size
    step = max(1, height // _CELLS)
    rows, columns = -(-height // step), -(-width // step)
    field = np.where((np.arange(rows) * step < horizon)[:, None, None], above, below)
    field = (field * rng.normal(1, 0.05, (rows, columns, 1)) + rng.normal(0, 3, (rows, columns, 3))).clip(0, 255)
    field[:, -1] = field[:, 0]
    return cv2.resize(field.astype(np.uint8), size, interpolation=cv2.INTER_LINEAR)


def meadow(size: tuple[int, int], rng: np.random.Generator) -> Array:
    """Sky and ground, with trees, stones, sticks and grass."""
    width, height = size
    horizon = rng.uniform(0.15, 0.55) * height
    ground = tint(rng.uniform(0.14, 0.38), rng.uniform(0.25, 0.65), rng.uniform(0.45, 0.75))
    canvas = _backdrop(size, horizon, tint(rng.uniform(0.5, 0.62), rng.uniform(0.05, 0.45), 0.9), ground, rng)
    clutter = Figure()
    for x, crown, rise in rng.uniform((0, 10, 15), (width, 28, 50), (rng.integers(5), 3)):
        foot = complex(x, horizon + 6)
        clutter.limb([foot, foot - 1j * rise], [crown / 7, crown / 10], (95, 75, 55))
        clutter.dot(foot - 1j * rise, crown, tint(rng.uniform(0.22, 0.4), 0.55, rng.uniform(0.3, 0.55)))
    for x, y, length, angle in rng.uniform((0, horizon, 3, 0), (width, height, 22, 180), (16, 4)):
        radius = rng.uniform(0.5, 1 + 16 / length)
        colour = tint(rng.uniform(0.05, 0.35), rng.uniform(0, 0.6), rng.uniform(0.3, 0.8))
        clutter.limb([complex(x, y), complex(x, y) - length * towards(angle)], [radius, 0.7 * radius], colour)
    clutter.paint(canvas)
    return canvas


def thicket(foot: complex, size: float, rng: np.random.Generator) -> Figure:
    """A bush or a fence post, about `size` pixels tall, to stand in front of an animal."""
    figure = Figure()
    if rng.random() < 0.6:
        leaf = tint(rng.uniform(0.22, 0.4), 0.65, rng.uniform(0.35, 0.6))
        for x, y in rng.uniform((-0.35, -0.6), (0.35, 0), (6, 2)):
            figure.dot(foot + size * complex(x, y), 0.24 * size, shade(leaf, rng.uniform(0.75, 1.25)))
    else:
        top = foot + 2 * size * towards(rng.uniform(-100, -80))
        figure.limb([foot, top], [0.11 * size, 0.1 * size], tint(0.6, 0.08, rng.uniform(0.4, 0.7)), rim=1)
    return figure


def hall(size: tuple[int, int], horizon: float, rng: np.random.Generator) -> Array:
    """A seamless panorama of walls and floor, with doors, windows, plants, bins and benches."""
    width, height = size
    wall, floor = (tint(rng.random(), rng.uniform(0, 0.2), rng.uniform(*value)) for value in ((0.6, 0.9), (0.45, 0.7)))
    canvas = _backdrop(size, horizon, wall, floor, rng)
    count = round(4 * width / height)
    for x, w, top, h in rng.uniform((0, 0.08, 0.05, 0.1), (1, 0.45, 0.35, 0.5), (count, 4)):
        colour = tint(rng.random(), rng.uniform(0, 0.35), rng.uniform(0.4, 0.95))
        for left in (round(x * width), round(x * width) - width):
            corners = (left, round(top * height)), (left + round(w * height), round(min(horizon, (top + h) * height)))
            cv2.rectangle(canvas, *corners, colour, cv2.FILLED)
            cv2.rectangle(canvas, *corners, shade(colour, 0.6), 2)
    for x, y, extent in rng.uniform(
        (0, horizon, 0.05 * height), (width, horizon + 0.12 * height, 0.16 * height), (count, 3)
    ):
        foot, thing = complex(x, y), Figure()
        colour = tint(rng.random(), rng.uniform(0, 0.6), rng.uniform(0.25, 0.8))
        if (kind := rng.integers(3)) == 0:
            thing = thicket(foot, extent, rng)
        elif kind == 1:
            thing.limb([foot, foot - 0.6j * extent], [0.2 * extent, 0.25 * extent], colour, rim=1)
        else:
            thing.limb([foot + extent * corner for corner in (0, -0.4j, 1.4 - 0.4j, 1.4)], [0.06 * extent] * 4, colour)
        thing.paint_on_cylinder(canvas)
    return canvas
