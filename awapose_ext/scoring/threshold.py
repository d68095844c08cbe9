"""OSPA against the score threshold. OSPA reads no scores, so what is left out of a submission decides it."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from awapose_ext.poses import Array, Poses
from awapose_ext.scoring.comparison import Comparison
from awapose_ext.scoring.ospa import frame_ospa
from awapose_ext.scoring.views import Frames, Names, choose_views, load_views

log = logging.getLogger(__name__)

THRESHOLDS = np.arange(101) / 100


@dataclass(frozen=True, eq=False)
class Curve:
    """(T,) ascending thresholds, and the overall OSPA of the predictions that score at least as much as each."""

    thresholds: Array
    ospa: Array

    @property
    def best(self) -> float:
        """The threshold with the lowest OSPA. Of several, the middle one, which is the safest on other scenes."""
        lowest = np.flatnonzero(self.ospa <= self.ospa.min() + 1e-12)
        return float(self.thresholds[lowest[len(lowest) // 2]])


def _summed_ospa(comparison: Comparison, thresholds: Array) -> Array:
    """(T,) over one view's frames, whose predictions are in descending order of score."""
    frames, passed = len(comparison.image_ids), np.searchsorted(thresholds, comparison.predictions.pose_scores, "right")
    kept = np.zeros((frames, len(thresholds) + 1), np.int64)
    np.add.at(kept, (comparison.prediction_frames, passed), 1)
    kept = comparison.prediction_counts[:, None] - np.cumsum(kept, axis=1)[:, :-1]
    similarity = np.zeros(kept.shape)
    for labels, _, matrix in comparison.matrices(comparison.similarity):
        frame = comparison.label_frames[labels.start]
        totals = np.zeros(matrix.shape[1] + 1)
        for count in set(kept[frame].tolist()):  # thresholds that keep the same predictions share one assignment
            totals[count] = matrix[linear_sum_assignment(matrix[:, :count], maximize=True)].sum()
        similarity[frame] = totals[kept[frame]]
    return frame_ospa(similarity, comparison.label_counts[:, None], kept).sum(axis=0)


def ospa_curve(
    root: Path,
    predictions: Mapping[str, Poses],
    *,
    sequences: Names = None,
    frames: Frames = None,
    thresholds: ArrayLike = THRESHOLDS,
) -> Curve:
    """The other arguments are `score_jrdb`'s. Similarities are measured once, whatever the number of thresholds."""
    steps = np.unique(np.asarray(thresholds, np.float64))
    views, notes = choose_views(root, predictions, sequences, frames)
    for note in notes:
        log.warning("%s", note)
    total, count = np.zeros(len(steps)), 0
    for view, labels, poses in load_views(root, predictions, views, frames):
        total += _summed_ospa(Comparison(view, labels, poses[np.argsort(-poses.pose_scores, kind="stable")]), steps)
        count += len(labels.frames)
    return Curve(steps, total / max(count, 1))
