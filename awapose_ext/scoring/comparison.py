"""One view's labels beside its predictions, frame by frame: what every JRDB score starts from."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from awapose_ext.errors import InputError
from awapose_ext.formats.jrdb_layout import View
from awapose_ext.formats.jrdb_poses import PoseLabels
from awapose_ext.geometry import boxes, cylinder, oks
from awapose_ext.poses import Array, Poses
from awapose_ext.scoring.pairs import find_pairs
from awapose_ext.skeletons import JRDB

MAX_PAIRS = 50_000_000
"""Of a label and a prediction in the same frame, and of a labelled and a predicted track, in one view."""
_NEGLIGIBLE = 38
"""exp(-38) is below half of float64's resolution at 1, so a joint that far off costs exactly 1."""
_SIGMAS = np.array(JRDB.sigmas)
_BLOCK = 1 << 15
"""Numbers worked on at once: few enough to stay in the processor's cache."""


def check_pairs(count: int, view: View, what: str) -> None:
    if count > MAX_PAIRS:
        raise InputError(f"{view.stem}: has {count:,} pairs of {what}; the limit is {MAX_PAIRS:,}. Drop low scores")


class Comparison:
    """Labels and predictions, each sorted by frame and in file order within it. Frames count from 0 in file order.

    Most pairs in a frame are so far apart that every joint's similarity rounds to nothing. Only the others, the near
    pairs, are ever measured.

    Attributes:
        label_frames, prediction_frames: (G,) and (P,) each pose's frame.
        label_starts, prediction_starts: (F + 1,) each frame's first row.
        areas: (G,) the A of each label's similarity, in square pixels.
        label_boxes: (G, 4) the tight box around each label's joints, made whole across the seam.
        visible: (G, 17) the joints that OSPA and OKS count: all of them in a label that has none visible.
        blind: (G,) the labels that have none visible.
        g, p: The label's and the prediction's row in each near pair, by g and then p.
    """

    def __init__(self, view: View, labels: PoseLabels, predictions: Poses) -> None:
        """Poses on frames other than `labels.frames` are left out."""
        self.view = view
        self.image_ids = np.array(list(labels.frames), np.int64)
        rows, self.label_frames = self.arrange(labels.poses.image_ids)
        self.labels, self.crowd, areas = labels.poses[rows], labels.crowd[rows], labels.areas[rows]
        rows, self.prediction_frames = self.arrange(predictions.image_ids)
        self.predictions = predictions[rows]
        self.label_starts, self.prediction_starts = self.starts(self.label_frames), self.starts(self.prediction_frames)
        self.label_counts, self.prediction_counts = np.diff(self.label_starts), np.diff(self.prediction_starts)
        check_pairs(self.label_counts @ self.prediction_counts, view, "a label and a prediction in the same frame")
        self.label_boxes = cylinder.pose_boxes(self.labels.keypoints, view.cylinder)
        self.areas = np.where(np.isnan(areas), boxes.areas(self.label_boxes), areas)
        self.blind = ~(self.labels.scores > 0).any(axis=1)
        self.visible = (self.labels.scores > 0) | self.blind[:, None]
        self.g, self.p = self._near_pairs()

    def arrange(self, image_ids: Array) -> tuple[Array, Array]:
        """The rows that are on this view's frames, sorted stably by frame, and those frames."""
        rows = np.flatnonzero(np.isin(image_ids, self.image_ids))
        by_id = np.argsort(self.image_ids)
        frames = by_id[np.searchsorted(self.image_ids, image_ids[rows], sorter=by_id)]
        order = np.argsort(frames, kind="stable")
        return rows[order], frames[order]

    def starts(self, frames: Array) -> Array:
        """(F + 1,) where each frame begins in an ascending array of frames."""
        return np.searchsorted(frames, np.arange(len(self.image_ids) + 1))

    def _near_pairs(self) -> tuple[Array, Array]:
        # No distance round the cylinder is longer than the plain one, so these pairs serve for both.
        width = self.view.cylinder
        predicted = cylinder.pose_boxes(self.predictions.keypoints, width)
        label_x, predicted_x = boxes.centres(self.label_boxes)[:, 0], boxes.centres(predicted)[:, 0]
        label_reach = boxes.sizes(self.label_boxes)[:, 0] * np.where(self.blind, 1.5, 0.5)  # see `oks_ap`
        label_reach += np.sqrt(_NEGLIGIBLE * 8 * (self.areas + 2.0**-52)) * _SIGMAS.max() + 1
        predicted_reach = boxes.sizes(predicted)[:, 0] / 2

        def near(g: Array, p: Array) -> Array:
            return np.abs(cylinder.shortest(label_x[g] - predicted_x[p], width)) <= label_reach[g] + predicted_reach[p]

        return find_pairs(self.label_frames, self.prediction_frames, near)

    def joint_similarity(self, g: Array, p: Array, width: float | None = None) -> Array:
        """(len(g), 17) for those pairs of rows. Without `width`, nothing wraps, as on the leaderboard."""
        squared = oks.squared_distances(self.labels.keypoints[g], self.predictions.keypoints[p], width)
        return oks.joint_similarity(squared, self.areas[g], _SIGMAS)

    def measure(self, g: Array, p: Array, reduce: Callable[[Array, Array], Array], width: float | None = None) -> Array:
        """`reduce(joint similarities, label rows)` for any number of pairs, a block at a time."""
        step = _BLOCK // len(JRDB)
        blocks = (slice(start, start + step) for start in range(0, max(len(g), 1), step))
        return np.concatenate([reduce(self.joint_similarity(g[b], p[b], width), g[b]) for b in blocks])

    def visible_mean(self, similarity: Array, g: Array) -> Array:
        visible = self.visible[g]
        return np.einsum("nk,nk->n", similarity, visible) / np.count_nonzero(visible, axis=1)

    @cached_property
    def _plain(self) -> Array:
        return self.measure(self.g, self.p, lambda k, g: np.stack([self.visible_mean(k, g), (k > 0.5).sum(axis=1)], 1))

    @property
    def similarity(self) -> Array:
        """For each near pair, the mean similarity of the visible joints, without wrapping."""
        return self._plain[:, 0]

    @property
    def correct(self) -> Array:
        """For each near pair, how many of all 17 joints have a similarity above 0.5, without wrapping."""
        return self._plain[:, 1]

    def matrices(self, values: Array) -> Iterator[tuple[slice, slice, Array]]:
        """For each frame with both: its label rows, its prediction rows, and the near pairs' values, 0 elsewhere."""
        frames = self.label_frames[self.g]
        rows, columns = self.g - self.label_starts[frames], self.p - self.prediction_starts[frames]
        pairs, g, p = self.starts(frames).tolist(), self.label_starts.tolist(), self.prediction_starts.tolist()
        for f in np.flatnonzero(self.label_counts * self.prediction_counts).tolist():
            matrix, near = np.zeros((g[f + 1] - g[f], p[f + 1] - p[f])), slice(pairs[f], pairs[f + 1])
            matrix[rows[near], columns[near]] = values[near]
            yield slice(g[f], g[f + 1]), slice(p[f], p[f + 1]), matrix
