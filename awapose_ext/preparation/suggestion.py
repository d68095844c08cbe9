"""Suggesting a correspondence from where a source model puts its keypoints on labelled photos."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from awapose_ext.geometry.boxes import sizes
from awapose_ext.poses import Array, Poses

FURTHEST = 0.1
"""As a share of the box's diagonal. A wrong counterpart trains worse than none, so a doubtful row stays empty."""
_CONFIDENT = 0.3
_LEAST_SHARE = 0.2
"""Of the photos with the target point, those in which the source model must be confident of a counterpart."""
_PAIR_ADVANTAGE = 0.6
"""Among many pairs some midpoint lies near by chance, so a pair must be this much nearer than any single point."""
_CANDIDATES = 12


@dataclass(frozen=True)
class Suggestion:
    """The source channels for a target keypoint, and their median distance in box diagonals: NaN if none was seen."""

    sources: tuple[int, ...]
    distance: float


def _distance(offsets: Array) -> float:
    """The median length of those (N, 2) offsets that are not NaN, if there are enough of them."""
    lengths = np.linalg.norm(offsets[~np.isnan(offsets[:, 0])], axis=1)
    return float(np.median(lengths)) if len(lengths) >= max(1, _LEAST_SHARE * len(offsets)) else np.inf


def _nearest(offsets: Array) -> Suggestion:
    singles = np.array([_distance(column) for column in offsets.swapaxes(0, 1)])
    near = np.argsort(singles, kind="stable")[:_CANDIDATES].tolist()
    best = Suggestion((near[0],), float(singles[near[0]]))
    pairs = [Suggestion(pair, _distance(offsets[:, pair].mean(axis=1))) for pair in combinations(sorted(near), 2)]
    best = min([best, *(p for p in pairs if p.distance < _PAIR_ADVANTAGE * best.distance)], key=lambda s: s.distance)
    return best if best.distance <= FURTHEST else Suggestion((), best.distance if best.distance < np.inf else np.nan)


def suggest(labels: Poses, predicted: Poses) -> list[Suggestion]:
    """For each of the labels' keypoints, the nearest predicted one or the nearest midpoint of two, row by row."""
    points = np.where(predicted.scores[..., None] > _CONFIDENT, predicted.keypoints, np.nan)
    diagonals = np.hypot(*sizes(labels.boxes).T)[:, None, None]
    return [
        _nearest(((points - labels.keypoints[:, k, None]) / diagonals)[labels.scores[:, k] > 0])
        for k in range(labels.keypoints.shape[1])
    ]
