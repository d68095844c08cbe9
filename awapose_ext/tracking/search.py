"""Finding one subject with a pose model alone. A model that was trained on crops is precise only in one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from awapose_ext.geometry import boxes, cylinder
from awapose_ext.poses import Array, Poses

USUAL_GROWTH = 1.2
"""For a model that does not say."""
_MOST_GROWTH = 3.0
"""Past this, the keypoints are too small a part of the subject to say where its box is."""
_SURE = 0.45
_HOPELESS = 0.1
_CLEARLY_BETTER = 1.25
_NO_WORSE = 0.95
_WINDOWS = (2.5, 6)
"""How many times smaller than the image the windows are, in which a small subject is looked for."""
_SMALLEST_WINDOW = 96
_SMALLEST_BOX = 12
_SETTLED_IOU = 0.8
_MISLED_IOU = 0.4
_MOST_CROPS = 4
_WIDER = 0.2
_CLEARLY_LARGER = 1.15
_FRAMES_BETWEEN_SEARCHES = 25

Estimate = Callable[[Array], tuple[Array, Array]]
"""From (N, 4) boxes in the image to (N, K, 2) keypoints and (N, K) confidences."""


def box_growth(labels: Poses) -> float | None:
    """The usual ratio of a box's longer side to that of its labelled keypoints, if that is a guide."""
    sample = labels[:: len(labels) // 5000 + 1]
    extents = boxes.sizes(boxes.around(sample.keypoints, sample.scores > 0)).max(axis=1, initial=0)
    ratios = boxes.sizes(sample.boxes).max(axis=1, initial=0) / np.fmax(extents, 1e-6)
    return checked_growth(float(np.median(ratios))) if len(ratios) else None


def checked_growth(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 < value <= _MOST_GROWTH else None


def confidence(scores: Array) -> Array:
    """From (..., K) scores, the mean of the better half, since the other keypoints may be hidden."""
    return np.sort(scores, axis=-1)[..., scores.shape[-1] // 2 :].mean(axis=-1)


@dataclass(frozen=True, eq=False)
class Sighting:
    """A (4,) box, and the (K, 2) keypoints and (K,) confidences found in it."""

    box: Array
    keypoints: Array
    scores: Array

    @property
    def confidence(self) -> float:
        return float(confidence(self.scores))

    @property
    def extent(self) -> float:
        """The mean distance of the keypoints from their middle."""
        return float(np.linalg.norm(self.keypoints - np.median(self.keypoints, axis=0), axis=1).mean())

    def next_box(self, growth: float) -> Array:
        """Around the confident keypoints, as the training boxes were."""
        tight = boxes.around(self.keypoints, self.scores >= min(self.confidence, self.confidence / 3))
        extent = boxes.sizes(tight).max()
        # One step shrinks it only so far: a model that has seen nothing puts all points in one place.
        side = max(growth * extent, boxes.sizes(self.box).max() / 8, _SMALLEST_BOX)
        return tight + max(side - extent, 1) / 2 * np.array([-1, -1, 1, 1])


def _best(estimate: Estimate, regions: Array) -> Sighting:
    return max(map(Sighting, regions, *estimate(regions)), key=lambda sighting: sighting.confidence)


def _close_in(estimate: Estimate, box: Array, growth: float) -> Sighting:
    """Pose the subject in a box, and again in the box of that pose, until the two agree or the model gets less sure."""
    sighting = _best(estimate, box[None])
    for _ in range(_MOST_CROPS - 1):
        box = sighting.next_box(growth)
        if cylinder.iou(box, sighting.box, None) >= _SETTLED_IOU or sighting.confidence < _HOPELESS:
            break
        if (closer := _best(estimate, box[None])).confidence < _NO_WORSE * sighting.confidence:
            break
        sighting = closer
    return sighting


def _widened(estimate: Estimate, sighting: Sighting, growth: float) -> Sighting:
    """In a box that is too tight, a model puts what is cut off inside it, and the next box is tighter still.

    A wider crop tends to raise the confidence whatever it shows, so the pose in it must also be larger.
    """
    for _ in range(_MOST_CROPS - 1 if sighting.confidence >= _HOPELESS else 0):
        wider = _best(estimate, boxes.grow(sighting.box, _WIDER)[None])
        if wider.scores.mean() <= sighting.scores.mean() or wider.extent <= _CLEARLY_LARGER * sighting.extent:
            break
        sighting = _best(estimate, wider.next_box(growth)[None])
    return sighting


def _windows(width: int, height: int, side: float) -> Array:
    """(N, 4) squares that cover the image. The model's own padding makes them overlap."""
    across, down = (np.linspace(0, max(length - side, 0), ceil(length / side - 1e-9)) for length in (width, height))
    corners = np.stack(np.meshgrid(across, down), axis=-1).reshape(-1, 2)
    return np.hstack([corners, np.minimum(corners + side, (width, height))])


def find(estimate: Estimate, size: tuple[int, int], growth: float, in_windows: bool = True) -> Sighting:
    """Look in the whole image of this width and height, and then, if unsure, in smaller windows.

    If nothing looks like the subject, the result is the whole image's.
    """
    best = whole = _best(estimate, np.array([[0.0, 0.0, *size]]))
    misled = False
    if whole.confidence >= _HOPELESS:
        near = _close_in(estimate, guess := whole.next_box(growth), growth)
        # If the first guess was far off, stray keypoints may still hold the box open, however sure the rest are.
        misled = bool(cylinder.iou(guess, near.box, None) < _MISLED_IOU)
        best = near if near.confidence >= whole.confidence / _CLEARLY_BETTER else whole
    unsure = misled or best.confidence < _SURE
    for side in (max(size) / times for times in _WINDOWS if in_windows and unsure):
        if side < _SMALLEST_WINDOW:
            break
        # The best window may have cut the subject, so another is centred on what that one saw.
        seen = _best(estimate, _windows(*size, side)).next_box(growth)
        centred = np.tile(boxes.centres(seen), 2) + side / 2 * np.array([-1, -1, 1, 1])
        other = _close_in(estimate, centred, growth)
        if other.scores.mean() > _CLEARLY_BETTER * best.scores.mean():
            best = other
    return best if best.confidence >= _HOPELESS else whole


class Follower:
    """Follows the subject from frame to frame, and searches again when it is lost. It can go on from a `state`."""

    def __init__(self, state: Sequence[float] = ()) -> None:
        known = list(state) or [0.0, _FRAMES_BETWEEN_SEARCHES, 0.0]
        self.usual, self.since_search, self.peak = known[:3]
        self.box = known[3:]

    @property
    def state(self) -> tuple[float, ...]:
        return self.usual, self.since_search, self.peak, *self.box

    def _follow(self, estimate: Estimate, growth: float) -> Sighting:
        """`peak` is the best mean confidence since a wider crop was last tried."""
        sighting = _close_in(estimate, np.array(self.box), growth)
        if sighting.scores.mean() < _NO_WORSE * self.peak:
            sighting, self.peak = _widened(estimate, sighting, growth), 0.0
        return sighting

    def __call__(self, estimate: Estimate, size: tuple[int, int], growth: float) -> Sighting:
        self.since_search += 1
        followed = self._follow(estimate, growth) if self.box else None
        lost = followed is None or followed.confidence < 0.6 * self.usual
        # Windows are dear, so an empty scene gets them only now and then. So does a doubtful subject: it may be a rock.
        due = self.since_search >= _FRAMES_BETWEEN_SEARCHES
        best = followed
        if lost or (due and self.usual < _SURE):
            thorough = due or (lost and self.usual >= _SURE)
            found = find(estimate, size, growth, thorough)
            self.since_search *= not thorough
            if followed is None or found.confidence > _CLEARLY_BETTER * followed.confidence:
                best, self.peak = _widened(estimate, found, growth), 0.0
        assert best is not None
        self.usual = best.confidence if lost else 0.8 * self.usual + 0.2 * best.confidence
        self.peak = max(float(best.scores.mean()), self.peak)
        self.box = best.next_box(growth).tolist() if best.confidence >= _HOPELESS else []
        return best
