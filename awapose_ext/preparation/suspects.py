"""The labels that are most likely to be wrong: those that break a rule which nearly all others keep."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from awapose_ext.poses import Array, Poses
from awapose_ext.preparation.box_check import share_inside
from awapose_ext.skeletons import Skeleton

_FEWEST = 8
_SAMPLE = 1000
_MOST_KEYPOINTS = 40
_MOST_AXES = 30
_MOST_MEASURES = 16
_LIKELY = 3
"""Log odds."""
_NEIGHBOURS = 2
_LEAST_DEVIATION = 0.04
_FAR = 3.5
"""Robust standard deviations."""


@dataclass(frozen=True)
class Suspect:
    """A row of the poses. A `weight` of 1 is just enough to be listed."""

    row: int
    reason: str
    weight: float


def _spread(values: Array) -> tuple[Array, Array]:
    """Along the first axis, the median and a robust standard deviation of what is not NaN."""
    known = np.ma.masked_invalid(values)
    middle = np.ma.median(known, axis=0)
    deviation = 1.48 * np.ma.median(abs(known - middle), axis=0)
    enough = known.count(axis=0) >= _FEWEST
    return np.where(enough, np.ma.filled(middle, np.nan), np.nan), np.ma.filled(deviation, np.nan)


def _odds_of_swap(measures: Array) -> Array:
    """(N,) log odds that the (N, C) measures, which a swap negates, have been negated. It is Fisher's discriminant."""
    sample = measures[:: len(measures) // _SAMPLE + 1]
    middle, deviation = _spread(sample)
    strength = np.nan_to_num(abs(middle) / (deviation + 0.01)) * np.isfinite(sample).mean(axis=0)
    best = np.argsort(-strength)[: min(_MOST_MEASURES, len(sample) // 8, np.count_nonzero(strength))]
    if not len(best):
        return np.zeros(len(measures))
    scaled, usual = (each[..., best] / (deviation[best] + 0.01) for each in (measures, middle))
    offsets = np.nan_to_num(scaled[:: len(measures) // _SAMPLE + 1] - usual).clip(-3, 3)
    weights = np.linalg.solve(offsets.T @ offsets / len(offsets) + 0.2 * np.eye(len(best)), usual)
    return -2 * np.nan_to_num(scaled) @ weights


def _swaps(z: Array, skeleton: Skeleton) -> Iterator[tuple[str, Array]]:
    """Left lies on one side of the body's axis, and a left foot is nearer to the left knee than to the right one."""
    pairs = [(skeleton.index[left], skeleton.index[right]) for left, right in skeleton.flip_pairs][:_MOST_KEYPOINTS]
    middle = [k for k, mirror in enumerate(skeleton.flip_indices) if k == mirror][:_MOST_KEYPOINTS]
    ends = [(k, k) for k in middle] + pairs
    axes = np.array(list(combinations(ends, 2)), np.int64).reshape(-1, 4)

    def side(z: Array, left: int, right: int, axes: Array) -> Array:
        along = z[:, axes[:, 0]] + z[:, axes[:, 1]] - z[:, axes[:, 2]] - z[:, axes[:, 3]]
        return ((z[:, [left]] - z[:, [right]]) * along.conj()).imag

    def straight(z: Array, left: int, right: int, others: Array) -> Array:
        a, b, c, d = z[:, [left]], z[:, [right]], z[:, others[:, 0]], z[:, others[:, 1]]
        return abs(a - d) + abs(b - c) - abs(a - c) - abs(b - d)

    sides = [side(z, *pair, axes[:: len(axes) // _MOST_AXES + 1]) for pair in pairs]
    for pair, own in zip(pairs, sides, strict=True):
        others = np.array([other for other in pairs if other != pair], np.int64).reshape(-1, 2)
        odds = _odds_of_swap(np.hstack([own, straight(z, *pair, others)]))
        yield f"{skeleton.keypoints[pair[0]]} and {skeleton.keypoints[pair[1]]} may be swapped", odds / _LIKELY
    if len(pairs) > 1:
        yield "left and right may be swapped", _odds_of_swap(np.hstack(sides)) / _LIKELY


def _strays(z: Array, skeleton: Skeleton) -> Iterator[tuple[str, Array]]:
    """A misplaced point is far from all of its usual neighbours."""
    sample = z[:: len(z) // _SAMPLE + 1]
    for k, name in enumerate(skeleton.keypoints if len(skeleton) > 2 else ()):
        middle, deviation = _spread(abs(sample - sample[:, [k]]))
        nearest = np.argsort(np.where(np.arange(len(middle)) == k, np.nan, middle))[:_NEIGHBOURS]
        beyond = (abs(z[:, nearest] - z[:, [k]]) - middle[nearest]) / (deviation[nearest] + _LEAST_DEVIATION)
        yield f"{name} is far from where it usually is", np.fmin.reduce(beyond, axis=1) / _FAR


def _sizes(z: Array) -> Array:
    """(N,) each animal's extent, going by most of its points, so that a stray one does not stretch it."""
    first, second = (each[:: len(each) // 100 + 1] for each in np.triu_indices(z.shape[1], 1))
    distances = abs(z[:, first] - z[:, second])
    extents = np.fmax.reduce(distances, axis=1, initial=1)
    usual = _spread((distances / extents[:, None])[:: len(z) // _SAMPLE + 1])[0]
    ratios = np.sort(np.column_stack([distances / np.fmax(usual, 0.05), np.full(len(z), np.nan)]), axis=1)
    return np.fmax(ratios[np.arange(len(z)), (np.isfinite(ratios).sum(axis=1) - 1) // 2], extents / 4)


def find_suspects(poses: Poses, skeleton: Skeleton) -> list[Suspect]:
    """Most likely first, with one reason for an animal. The poses need boxes."""
    labelled = poses.scores > 0
    z = np.where(labelled, poses.keypoints @ [1, 1j], np.nan)
    z = (z / _sizes(z)[:, None]).astype(np.complex64)
    outside = np.where(labelled.any(axis=1), 2 - 2 * share_inside(poses, poses.boxes), 0)
    rules = [*_swaps(z, skeleton), *_strays(z, skeleton), ("most points are outside the box", outside)]
    weights = np.nan_to_num(np.array([weight for _, weight in rules]))
    worst, weight = weights.argmax(axis=0), weights.max(axis=0)
    rows = np.argsort(-weight, kind="stable")[: np.count_nonzero(weight > 1)]
    return [Suspect(row, rules[worst[row]][0], float(weight[row])) for row in rows.tolist()]
