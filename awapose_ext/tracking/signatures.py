"""What tells one animal from another: its body's proportions and its colour, as far as the recording shows they do.

Measures that vary as much along a fragment as between fragments get no weight. This is probabilistic LDA.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.linalg import eigh

from awapose_ext.poses import Array, Poses
from awapose_ext.tracking.fragments import Bodies, whole_points

_NEIGHBOURS = 2
_MOST_LENGTHS = 60
_MOST_AXES = 6
_PIECE_SECONDS = 0.5
_TAILS = 4
_DRIFT = 0.3
"""The least share of a piece's variance that does not average out."""


def body_colours(rgb: Array, poses: Poses, width: int | None) -> Array:
    """(N, 3) the mean CIE Lab colour, as OpenCV scales it, between each pose's keypoints and its middle."""
    points = whole_points(poses.keypoints, poses.scores + 1e-6, width)
    inside = (np.median(points, axis=1, keepdims=True) + points) / 2 if len(poses) else points
    x, y = np.nan_to_num(inside).round().astype(np.int64).transpose(2, 0, 1)
    pixels = rgb[y.clip(0, len(rgb) - 1), x % width if width else x.clip(0, rgb.shape[1] - 1)]
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab).mean(axis=1).round(1) if len(poses) else np.zeros((0, 3))


def _measures(bodies: Bodies, colours: Array | None) -> Array:
    """(N, D): the logarithm of the size, and the distances between keypoints that lie near each other."""
    sample = bodies.shapes[:: len(bodies.shapes) // 200 + 1, :100]
    usual = np.median(abs(sample[:, :, None] - sample[:, None]), axis=0)
    nearest = np.argsort(usual, axis=1)[:, 1 : _NEIGHBOURS + 1]
    pairs = sorted({(min(a, b), max(a, b)) for a, own in enumerate(nearest.tolist()) for b in own})
    pairs = pairs[:: len(pairs) // _MOST_LENGTHS + 1]
    measures = np.zeros((len(bodies.sizes), 1 + len(pairs) + 3), np.float32)
    measures[:, 0] = np.log(bodies.sizes)
    for column, (a, b) in enumerate(pairs, 1):
        lengths = abs(bodies.shapes[:, a] - bodies.shapes[:, b]) / bodies.sizes
        middle = np.median(lengths)
        seen = np.minimum(bodies.weights[:, a], bodies.weights[:, b]) > 0.1
        measures[:, column] = np.where(seen, lengths.clip(middle / 2 - 0.02, 1.5 * middle + 0.02), middle)
    if colours is not None:
        measures[:, -3:] = colours / 255
    return measures


def _means(values: Array, groups: Array) -> Array:
    return np.column_stack([np.bincount(groups, column) for column in values.T]) / np.bincount(groups)[:, None]


@dataclass(frozen=True, eq=False)
class Signatures:
    """On A axes: each fragment's (F, A) `values` and their `noise`, and the (A,) variance `between` animals."""

    values: Array
    noise: Array
    between: Array

    @classmethod
    def measure(cls, bodies: Bodies, fragments: Array, places: Array, colours: Array | None) -> "Signatures":
        """`places` has each pose's place in its fragment."""
        measures, lengths = _measures(bodies, colours), np.bincount(fragments)
        span, means = max(round(_PIECE_SECONDS / bodies.step), 2), _means(measures, fragments)
        long = lengths >= 3 * span
        used = long[fragments] & (places < lengths[fragments] // span * span)
        _, first, pieces = np.unique(fragments[used] * len(places) + places[used] // span, True, True)
        if long.sum() < 3 or len(first) < measures.shape[1]:
            return cls(np.zeros((len(lengths), 0)), np.zeros((len(lengths), 0)), np.zeros(0))
        deviations = _means(measures[used], pieces) - means[fragments[used][first]]
        within = deviations.T @ deviations / (len(first) - long.sum())
        within += np.diag(np.diag(within) * measures.shape[1] / len(first) + 2e-3**2)
        spread, axes = eigh(np.cov(means[long].T), within)
        # A measure that wanders, as size does with the distance from the camera, differs between a fragment's ends.
        owners, apart = fragments[used][first], deviations @ axes
        ends = np.flatnonzero(np.diff(owners, prepend=-1)), np.flatnonzero(np.diff(owners, append=-1))
        drift = np.maximum(np.mean((apart[ends[0]] - apart[ends[1]]) ** 2, axis=0) / 2 - 1, 0) + _DRIFT
        # Even among identical animals, some axes of a few fragments spread by chance.
        chance = (1 + np.sqrt(measures.shape[1] / long.sum())) ** 2 * np.mean(span / lengths[long]) + drift
        telling = np.flatnonzero(spread > 1.5 * chance)[-_MOST_AXES:]
        values = (means - means[long].mean(axis=0)) @ axes[:, telling]
        return cls(values, drift[telling] + (span / lengths)[:, None], (spread - chance)[telling])

    def meet(self, means: Array, variances: Array, fragment: int) -> tuple[Array, Array, Array]:
        """The log odds that it is the animal with these (..., A) means and not any other, and their next values."""
        value, noise = self.values[fragment], self.noise[fragment]
        total, anyone = variances + noise, self.between + noise
        misfit = (_TAILS + 1) * (np.log1p((value - means) ** 2 / total / _TAILS) - np.log1p(value**2 / anyone / _TAILS))
        odds = (np.log(anyone / total) - misfit).sum(axis=-1) / 2
        return odds, means + variances / total * (value - means), np.maximum(variances * noise / total, _DRIFT / 4)
