"""The leaderboard's OSPA: per frame, the cheapest assignment plus the difference in number, over the larger number."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from awapose_ext.poses import NO_ID, Array
from awapose_ext.scoring.comparison import Comparison


@dataclass(frozen=True, eq=False)
class Ospa:
    """One view's result.

    Attributes:
        frames: (F,) each frame's value.
        partners: (G,) the row of the prediction assigned to each label, or `NO_ID`.
        costs: (G,) each label's cost; 1 without a partner.
    """

    frames: Array
    partners: Array
    costs: Array


def frame_ospa(similarity: Array, labels: Array | int, predictions: Array | int) -> Array:
    """From the summed similarity of a frame's assignment: every pose of the larger side costs 1, less its share."""
    larger = np.maximum(labels, predictions)
    return (larger - similarity) / np.maximum(larger, 1)


def ospa(comparison: Comparison) -> Ospa:
    partners, similarity = np.full(len(comparison.labels), NO_ID), np.zeros(len(comparison.labels))
    for labels, predictions, matrix in comparison.matrices(comparison.similarity):
        rows, columns = linear_sum_assignment(matrix, maximize=True)
        partners[labels][rows] = predictions.start + columns
        similarity[labels][rows] = matrix[rows, columns]
    sums = np.bincount(comparison.label_frames, similarity, len(comparison.image_ids))
    return Ospa(frame_ospa(sums, comparison.label_counts, comparison.prediction_counts), partners, 1 - similarity)
