"""Fragments: runs of poses in consecutive frames that can only be one animal. All frames are linked at once."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from awapose_ext.geometry import boxes, cylinder
from awapose_ext.poses import Array, Poses
from awapose_ext.scoring.pairs import all_pairs

_LONGEST_STEP = 2.5
"""Frame intervals. A longer wait ends a fragment."""
_CLEAR = 2.0
"""A link's rivals must be this many times as far."""
_SUDDEN = 2.5
_GATE = (0.25, 2.0)
_BLOCK = 1 << 15


@dataclass(frozen=True, eq=False)
class Bodies:
    """N poses in time order, as tracking needs them. Places are complex numbers, x + iy in pixels.

    Attributes:
        centres, sizes: (N,) the middle of the keypoints, and the diagonal of their box.
        shapes: (N, K) the keypoints from the centre, whole across a seam. `weights` has their confidences.
        step: The usual seconds from frame to frame.
    """

    times: Array
    centres: Array
    sizes: Array
    shapes: Array
    weights: Array
    step: float
    width: float | None

    @classmethod
    def of(cls, poses: Poses, times: Array, step: float, width: float | None) -> "Bodies":
        centres, sizes = np.zeros(len(poses), complex), np.zeros(len(poses))
        shapes, weights = np.zeros(poses.scores.shape, np.complex64), np.zeros(poses.scores.shape, np.float32)
        for start in range(0, len(poses), _BLOCK):
            own = poses[rows := slice(start, start + _BLOCK)]
            known = np.isfinite(own.keypoints).all(axis=-1)
            weights[rows] = weight = own.scores.clip(0, 1) * known + 1e-6
            points = whole_points(np.nan_to_num(own.keypoints), weight, width)
            sure = weight >= weight.max(axis=1, keepdims=True) / 4
            z = points @ [1, 1j]
            centres[rows] = (z * sure).sum(axis=1) / sure.sum(axis=1)
            shapes[rows] = z - centres[rows, None]
            diagonals = (np.hypot(*boxes.sizes(box).T) for box in (boxes.around(points, sure), own.boxes / 3))
            sizes[rows] = np.fmax(next(diagonals), next(diagonals)).clip(1)
        return cls(times, centres, sizes, shapes, weights, step, width)

    def offset(self, a: Array, b: Array) -> Array:
        """From place b to place a, the short way round."""
        difference = a - b
        return (
            difference if self.width is None else cylinder.shortest(difference.real, self.width) + 1j * difference.imag
        )

    def unlikeness(self, a: Array, b: Array | int, moved: Array | float = 0) -> Array:
        """The mean distance between the keypoints of these rows, in sizes, when their centres are `moved` apart."""
        size, weights = (self.sizes[a] + self.sizes[b]) / 2, self.weights[a] * self.weights[b]
        distances = abs(self.shapes[a] - self.shapes[b] + np.asarray(moved, np.complex64)[..., None])
        limit = (abs(moved) + size / 3)[..., None]  # so that a stray keypoint does not decide
        return (np.minimum(distances, limit) * weights).sum(axis=-1) / weights.sum(axis=-1) / size


def whole_points(points: Array, weights: Array, width: float | None) -> Array:
    """Each pose on the turn of the cylinder where most of it is."""
    if width is None:
        return points
    anchors = (
        np.angle((np.exp(2j * np.pi * points[..., :1] / width) * weights[..., None]).sum(axis=1)) * width / 2 / np.pi
    )
    return cylinder.nearest_points(points, anchors % width, width)


def _rivals(rows: Array, costs: Array) -> Array:
    """For each pair, the least cost among the other pairs of its row."""
    order = np.lexsort((costs, rows))
    rows, ranked = np.append(rows[order], -1), np.append(costs[order], np.inf)
    first = np.searchsorted(rows[:-1], rows[:-1])
    other = first + (first == np.arange(len(order)))
    rivals = np.empty(len(order))
    rivals[order] = np.where(rows[other] == rows[:-1], ranked[other], np.inf)
    return rivals


def find_fragments(bodies: Bodies) -> Array:
    """(N,) each pose's fragment, numbered in the order of their starts."""
    count, frames = len(bodies.times), np.unique(bodies.times, return_inverse=True)[1]
    parts = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))]
    for a, b in all_pairs(frames + 1, frames):
        moved = bodies.offset(bodies.centres[a], bodies.centres[b])
        near = abs(moved) < _GATE[1] * np.maximum(bodies.sizes[a], bodies.sizes[b])
        near &= bodies.times[b] - bodies.times[a] < _LONGEST_STEP * bodies.step
        parts.append((a[near], b[near], bodies.unlikeness(a[near], b[near], moved[near])))
    a, b, costs = map(np.concatenate, zip(*parts, strict=True))
    rivals = np.minimum(_rivals(a, costs), _rivals(b, costs))
    usual = np.median(costs[costs < rivals]) if (costs < rivals).any() else 0
    linked = (rivals > _CLEAR * costs + usual / 2) & (costs < np.clip(6 * usual, *_GATE))
    # A step unlike those before and after it may go from an animal that vanishes to one that appears.
    steps = np.zeros((2, count))
    steps[0, b[linked]] = steps[1, a[linked]] = costs[linked]
    linked &= costs < _SUDDEN * np.maximum(np.maximum(steps[0, a], steps[1, b]), usual)
    return connected_components(coo_array((np.ones(linked.sum()), (a[linked], b[linked])), (count, count)))[1]
