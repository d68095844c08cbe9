"""The panorama as a cylinder: column `width` is column 0.

Points are (..., 2) x and y, and boxes (..., 4) x1, y1, x2, y2, in pixels. Wrapped points have 0 <= x < width. A wrapped
box has 0 <= x1 < width, and its x2 passes the right edge if it crosses the seam. Wherever `width` may be None, that
means a flat image, so that callers need no second code path.
"""

import numpy as np

from awapose_ext.geometry import boxes as flat
from awapose_ext.poses import Array


def wrap(x: Array, width: float) -> Array:
    wrapped = np.mod(x, width)
    return np.where(wrapped >= width, 0, wrapped)  # np.mod(-1e-20, width) rounds up to width itself


def wrap_points(points: Array, width: float | None) -> Array:
    return points if width is None else np.stack([wrap(points[..., 0], width), points[..., 1]], axis=-1)


def wrap_boxes(boxes: Array, width: float | None) -> Array:
    if width is None:
        return boxes
    x1 = wrap(boxes[..., 0], width)
    return np.stack([x1, boxes[..., 1], boxes[..., 2] + (x1 - boxes[..., 0]), boxes[..., 3]], axis=-1)


def shortest(dx: Array, width: float | None) -> Array:
    """A signed difference in x, taken the short way round."""
    return dx if width is None else dx - width * np.round(dx / width)


def unwrap_points(points: Array, width: float | None) -> Array:
    """Make each (K, 2) pose of wrapped points whole: past the right edge, if its x range exceeds half the width."""
    if width is None:
        return points
    x = points[..., 0]
    split = np.ptp(x, axis=-1, keepdims=True) > width / 2
    return np.stack([np.where(split & (x < width / 2), x + width, x), points[..., 1]], axis=-1)


def nearest_points(points: Array, anchors: Array, width: float | None) -> Array:
    """Each (K, 2) pose on the turn of the cylinder where its (2,) anchor is, such as its box's centre."""
    if width is None:
        return points
    x = points[..., 0]
    return np.stack([x - width * np.round((x - anchors[..., None, 0]) / width), points[..., 1]], axis=-1)


def pose_boxes(points: Array, width: float | None) -> Array:
    """The tight, wrapped box around each (K, 2) pose of wrapped points."""
    return flat.around(unwrap_points(points, width))


def crosses_seam(boxes: Array, width: float) -> Array:
    return wrap_boxes(boxes, width)[..., 2] > width


def shift_image(image: Array, dx: int) -> Array:
    return np.roll(image, dx, axis=1)


def shift_boxes(boxes: Array, dx: float, width: float) -> Array:
    return wrap_boxes(boxes + np.array([dx, 0, dx, 0]), width)


def split_boxes(boxes: Array, width: float) -> Array:
    """(N, 4) boxes as flat ones inside the image: each that crosses the seam becomes its two parts."""
    boxes = wrap_boxes(boxes, width)
    parts = np.concatenate([boxes, boxes[boxes[:, 2] > width] - np.array([width, 0, width, 0])])
    parts[:, ::2] = parts[:, ::2].clip(0, width)
    return parts


def columns(image: Array, start: int, stop: int) -> Array:
    """Columns `start` to `stop` of an (H, W, ...) image, going on round the seam on either side."""
    width = image.shape[1]
    turns = range(start // width, (stop - 1) // width + 1)
    parts = [image[:, max(start - turn * width, 0) : stop - turn * width] for turn in turns]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)


def intersection(a: Array, b: Array, width: float | None) -> Array:
    """The shared area of boxes that broadcast against each other."""
    if width is None:
        return flat.intersection(a, b)
    a, b, turn = wrap_boxes(a, width), wrap_boxes(b, width), np.array([width, 0, width, 0])
    return flat.intersection(a, b - turn) + flat.intersection(a, b) + flat.intersection(a, b + turn)


def iou(a: Array, b: Array, width: float | None) -> Array:
    """IoU of boxes that broadcast against each other: `iou(a[:, None], b[None], width)` is the matrix."""
    shared = intersection(a, b, width)
    union: Array = flat.areas(a) + flat.areas(b) - shared
    return np.divide(shared, union, out=np.zeros(np.shape(shared)), where=union > 0)


def suppress(similarity: Array, scores: Array, threshold: float) -> Array:
    """Greedy non-maximum suppression over an (N, N) similarity. Returns the indices kept, best first."""
    alive = np.ones(len(scores), bool)
    kept = []
    for i in np.argsort(-scores, kind="stable"):
        if alive[i]:
            kept.append(i)
            alive &= similarity[i] <= threshold
    return np.array(kept, np.int64)


def nms(boxes: Array, scores: Array, threshold: float, width: float | None) -> Array:
    """The indices of the (N, 4) boxes kept, best first."""
    return suppress(iou(boxes[:, None], boxes[None], width), scores, threshold)
