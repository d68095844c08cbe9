"""Object keypoint similarity, on a flat image or around a cylinder. Points are (..., K, 2) x and y in pixels."""

import numpy as np
from numpy.typing import ArrayLike

from awapose_ext.geometry import boxes, cylinder
from awapose_ext.poses import Array


def squared_distances(a: Array, b: Array, width: float | None) -> Array:
    """(..., K) between the joints of poses that broadcast against each other."""
    return cylinder.shortest(a[..., 0] - b[..., 0], width) ** 2 + (a[..., 1] - b[..., 1]) ** 2


def joint_similarity(squared: Array, areas: Array, sigmas: ArrayLike) -> Array:
    """(..., K) exp(-d^2 / (8 A sigma^2)), from squared distances and the (...) reference poses' areas."""
    return np.exp(squared / ((areas[..., None] + 2.0**-52) * (-8 * np.square(sigmas))))


def oks(a: Array, b: Array, areas: Array, sigmas: ArrayLike, width: float | None) -> Array:
    """The mean similarity over all joints: `oks(a[:, None], b[None], areas[:, None], ...)` is the matrix."""
    return joint_similarity(squared_distances(a, b, width), areas, sigmas).mean(axis=-1)


def pose_areas(points: Array, width: float | None) -> Array:
    """(...) the area of the tight box around each pose, in square pixels. One across the seam is made whole first."""
    return boxes.areas(cylinder.pose_boxes(cylinder.wrap_points(points, width), width))
