"""Intervals from drawing the photos again, with replacement. The draws are the same in every run."""

import numpy as np
from scipy.sparse import csr_array

from awapose_ext.poses import Array
from awapose_ext.scoring.coco_ap import RECALLS, THRESHOLDS, Matches

DRAWS = 1000
LEVEL = 0.95
_MOST_UNITS = 500
"""More photos than this are dealt at random into this many lots, and the lots are drawn. The spread is the same."""
_MOST_RANKS = 100


class Draws:
    """`weights` is (1 + DRAWS, units): how often each unit is drawn. The first row has each once."""

    def __init__(self, photo_ids: Array) -> None:
        random = np.random.default_rng(0)
        self._ids, units = np.unique(photo_ids), min(len(np.unique(photo_ids)), _MOST_UNITS)
        self._units = random.permutation(len(self._ids)) % units
        self.weights = np.vstack([np.ones(units), random.multinomial(units, np.full(units, 1 / units), DRAWS)])

    def totals(self, photo_ids: Array, values: Array, slots: Array | int = 0, slot_count: int = 1) -> Array:
        """(1 + DRAWS, slot_count, C): the sums of (N, C) values in each draw, apart for each of their (N,) slots."""
        units, rows = self.weights.shape[1], self._units[np.searchsorted(self._ids, photo_ids)] * slot_count + slots
        places = csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))), (units * slot_count, len(rows)))
        sums = (places @ values.astype(np.float64)).reshape(units, -1)
        return (self.weights @ sums).reshape(len(self.weights), slot_count, values.shape[1])

    def precision_and_recall(self, matches: Matches, label_photos: Array, predicted_photos: Array) -> Array:
        """(2, 1 + DRAWS, T) AP and recall, NaN in a draw without labels.

        Many predictions are ranked in a hundred steps, so compare the draws with the first row, not with the exact AP.
        """
        count = len(matches.scores)
        steps = max(min(count, _MOST_RANKS), 1)
        ranks = np.argsort(np.argsort(-matches.scores, kind="stable")) * steps // max(count, 1)
        columns = np.hstack([matches.hits, ~matches.ignored])
        hits, tried = np.split(
            self.totals(predicted_photos, columns, ranks, steps).cumsum(axis=1), [len(THRESHOLDS)], 2
        )
        labels = self.totals(label_photos, matches.counted[:, None])
        precision = np.maximum.accumulate((hits / np.maximum(tried, 1))[:, ::-1], axis=1)[:, ::-1]
        recall = hits / np.where(labels > 0, labels, np.nan)
        reached = np.floor(recall * (len(RECALLS) - 1) + 1e-9) + 1
        return np.stack([(precision * np.diff(reached, axis=1, prepend=0)).sum(axis=1) / len(RECALLS), recall[:, -1]])


def interval(value: float, draws: Array, top: float) -> list[float] | None:
    """From (1 + DRAWS,) figures as `Draws` gives them. None where there is no figure."""
    spread = (draws[1:] - draws[0])[np.isfinite(draws[1:])]
    if not np.isfinite(value) or not len(spread):
        return None
    return np.clip(value + np.quantile(spread, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]), 0, top).tolist()
