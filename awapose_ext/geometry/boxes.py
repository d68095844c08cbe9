"""Boxes on a plane. A box is x1, y1, x2, y2 in pixels, on the last axis, unless a name says xywh."""

import numpy as np

from awapose_ext.poses import Array


def from_xywh(boxes: Array) -> Array:
    return np.concatenate([boxes[..., :2], boxes[..., :2] + boxes[..., 2:]], axis=-1)


def to_xywh(boxes: Array) -> Array:
    return np.concatenate([boxes[..., :2], sizes(boxes)], axis=-1)


def sizes(boxes: Array) -> Array:
    """(..., 2) widths and heights."""
    return boxes[..., 2:] - boxes[..., :2]


def has_area(boxes: Array) -> Array:
    """(N,) whether each box has a positive width and height. An unknown (NaN) box has not."""
    return (sizes(boxes) > 0).all(axis=1)


def centres(boxes: Array) -> Array:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def areas(boxes: Array) -> Array:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def around(points: Array, mask: Array | None = None) -> Array:
    """The tight boxes around (..., K, 2) points, or around those in a (..., K) mask: NaN where it has none."""
    if mask is not None:
        points = np.where(mask[..., None], points, np.nan)
    x, y = points[..., 0], points[..., 1]
    return np.stack([extreme.reduce(axis, axis=-1) for extreme in (np.fmin, np.fmax) for axis in (x, y)], axis=-1)


def grow(boxes: Array, margin: float) -> Array:
    """Move each side outwards by `margin` times the box's width or height."""
    step = sizes(boxes) * margin
    return boxes + np.concatenate([-step, step], axis=-1)


def intersection(a: Array, b: Array) -> Array:
    """The shared area of boxes that broadcast against each other."""
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    return np.maximum(width, 0) * np.maximum(height, 0)
