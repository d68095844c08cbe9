"""Sparing a video's detector: between its frames, each box moves with the pose in it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from awapose_ext.geometry import boxes, cylinder
from awapose_ext.poses import Array
from awapose_ext.tracking.search import Estimate, confidence

_VISIBLE, _SHARE_OF_BEST = 0.2, 0.75
"""The confidence of a pose that is followed. A half-hidden animal's pose jumps about, so its box stays where it is."""
_STILL_SURE = 0.8
_LONGEST_STEP = 0.08
"""In a frame, as a share of the box's longer side. A crop's margin is 0.125."""


@dataclass(frozen=True, eq=False)
class Posed:
    """(N, 5) boxes with their scores, and the (N, K, 2) keypoints and (N, K) confidences found in them."""

    boxes: Array
    keypoints: Array
    scores: Array


def _carry(last: Posed, before: Array, estimate: Estimate, width: int | None) -> Posed | None:
    """The next frame's, or None if a subject has jumped, or faded from the (N,) confidences `before`."""
    keypoints, scores = estimate(last.boxes[:, :4])
    moved = last.boxes.copy()
    for i in np.flatnonzero(before >= max(_VISIBLE, _SHARE_OF_BEST * before.max(initial=0))):
        sure = np.minimum(scores[i], last.scores[i])
        steps = (keypoints[i] - last.keypoints[i])[sure >= np.median(sure)]
        step = np.median([cylinder.shortest(steps[:, 0], width), steps[:, 1]], axis=1)
        faded = confidence(scores[i]) < _STILL_SURE * before[i]
        if faded or np.hypot(*step) > _LONGEST_STEP * boxes.sizes(moved[i, :4]).max():
            return None
        moved[i, :4] = cylinder.wrap_boxes(moved[i, :4] + np.tile(step, 2), width)
    return Posed(moved, keypoints, scores)


class Carrier:
    """Detects in the first of `every` frames, and in the rest of them once a subject is lost."""

    def __init__(self, every: int) -> None:
        self.every, self.frames = every, 0
        self.when_detected = np.zeros(0)
        self.last: Posed | None = None

    def __call__(self, detect: Callable[[], Array], estimate: Estimate, width: int | None) -> Posed:
        due = self.frames % self.every == 0
        self.frames += 1
        if not due and self.last:
            self.last = _carry(self.last, self.when_detected, estimate, width)
            if self.last:
                return self.last
        found = detect()
        posed = Posed(found, *estimate(found[:, :4]))
        if due:
            self.last, self.when_detected = posed, confidence(posed.scores)
        return posed
