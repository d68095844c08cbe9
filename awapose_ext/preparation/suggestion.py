"""Suggesting a correspondence from where a source model puts its keypoints on labelled photos."""

from dataclasses import dataclass

import numpy as np

from awapose_ext.geometry.boxes import sizes
from awapose_ext.poses import Array, Poses

FURTHEST = 0.2
"""As a share of the box's diagonal. A keypoint with nothing nearer is better off starting at random."""
_PAIR_ADVANTAGE = 0.6
"""Among many pairs some midpoint lies near by chance, so a pair must be this much nearer than the best single point."""
_CANDIDATES = 12


@dataclass(frozen=True)
class Suggestion:
    """The source channels for one target keypoint, and their median distance from it in box diagonals (NaN: unlabelled)."""

    sources: tuple[int, ...]
    distance: float


def suggest(labels: Poses, predicted: Array) -> list[Suggestion]:
    """For each of the labels' keypoints, the nearest of (N, S, 2) predicted points, or the nearest midpoint of two."""
    diagonals = np.hypot(*sizes(labels.boxes).T)
    suggestions = []
    for k in range(labels.keypoints.shape[1]):
        rows = labels.scores[:, k] > 0
        if not rows.any():
            suggestions.append(Suggestion((), float("nan")))
            continue
        offsets = (predicted[rows] - labels.keypoints[rows, k, None]) / diagonals[rows, None, None]
        singles = np.median(np.linalg.norm(offsets, axis=-1), axis=0)
        near = np.argsort(singles, kind="stable")[:_CANDIDATES]
        best = Suggestion((int(near[0]),), float(singles[near[0]]))
        first, second = (near[index] for index in np.triu_indices(len(near), 1))
        pairs = np.median(np.linalg.norm(offsets[:, first] + offsets[:, second], axis=-1) / 2, axis=0)
        if len(pairs) and pairs[i := pairs.argmin()] < _PAIR_ADVANTAGE * best.distance:
            best = Suggestion(tuple(sorted((int(first[i]), int(second[i])))), float(pairs[i]))
        suggestions.append(best if best.distance <= FURTHEST else Suggestion((), best.distance))
    return suggestions
