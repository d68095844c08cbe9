"""Tracks without jitter, jumps and short gaps.

A running median finds swapped sides and jumps. The rest is Whittaker's smoother, weighted by confidence, whose
stiffness is chosen by how well it predicts frames that are left out. So exact poses hardly move.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solveh_banded

from awapose_ext.geometry import boxes, cylinder
from awapose_ext.poses import FILLED, NO_ID, Array, Poses
from awapose_ext.skeletons import Skeleton
from awapose_ext.tracking.fragments import whole_points

LONGEST_GAP = 0.5
"""Seconds."""
UNSURE = 0.1
"""A keypoint with less confidence counts as missing."""
_WINDOW = 5
_LEAST_JUMP = 0.08
"""Of the animal's size."""
_NO_WEIGHT = 1e-6
_STIFFNESSES = 10 ** np.arange(-2, 4.1, 0.5)
_POOLING = 0.5
"""How much all keypoints together count in the choice for one."""
_SAMPLE_ROWS = 4000
_BATCH_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class _Runs:
    """Rows that go run by run, each in time order. `ticks` are their times in frame intervals."""

    ids: Array
    ticks: Array

    @property
    def bounds(self) -> tuple[Array, Array]:
        """Each row's run's first and last row."""
        return np.searchsorted(self.ids, self.ids), np.searchsorted(self.ids, self.ids, "right") - 1

    def windows(self) -> Array:
        """(T, W) the rows around each, moved inwards at the ends of its run."""
        first, last = self.bounds
        start = np.maximum(np.minimum(np.arange(len(first)) - _WINDOW // 2, last - _WINDOW + 1), first)
        rows = start[:, None] + np.arange(_WINDOW)
        return np.where(rows <= last[:, None], rows, np.arange(len(first))[:, None])

    def penalty(self) -> Array:
        """The sum of squared accelerations, as the lower bands of its matrix."""
        before, after = np.diff(self.ticks)[:-1].clip(0.1), np.diff(self.ticks)[1:].clip(0.1)
        terms = np.array([1 / before, -1 / before - 1 / after, 1 / after]) * np.sqrt(2 / (before + after))
        terms *= self.ids[2:] == self.ids[:-2]
        bands = np.zeros((3, len(self.ids)))
        for a in range(3):
            for b in range(a, 3):
                bands[b - a, a : a + terms.shape[1]] += terms[a] * terms[b]
        return bands


def _solve(penalty: Array, stiffness: Array | float, z: Array, weights: Array) -> Array:
    """(T, K) complex places, smoothed."""
    smooth = np.empty_like(z)
    for k in range(z.shape[1]):
        bands = np.broadcast_to(stiffness, z.shape[1])[k] * penalty[: len(z)]
        bands[0] += weights[:, k]
        known = np.column_stack([z[:, k].real, z[:, k].imag]) * weights[:, k, None]
        smooth[:, k] = solveh_banded(bands, known, lower=True, check_finite=False) @ [1, 1j]
    return smooth


def _median(values: Array) -> Array:
    """Of each row's values that are not NaN."""
    values, count = np.sort(values, axis=1), np.isfinite(values).sum(axis=1, keepdims=True)
    return np.take_along_axis(values, np.hstack([(count - 1) // 2, count // 2]), 1).mean(axis=1)


def _expectation(z: Array, windows: Array) -> tuple[Array, Array]:
    """(T, K) where its neighbours in time put each point, and how far it usually moves from frame to frame there."""
    middle, pace = np.empty_like(z), np.empty(z.shape)
    for k in range(z.shape[1]):
        near = z[:, k][windows]
        middle[:, k] = _median(near.real) + 1j * _median(near.imag)
        pace[:, k] = np.sort(abs(np.diff(near, axis=1)), axis=1)[:, 1]  # a jump lengthens two of the four steps
    return middle, np.nan_to_num(pace)


def _mend(z: Array, scores: Array, sizes: Array, runs: _Runs, skeleton: Skeleton) -> Array:
    """Swap sides back, in place. Returns (T, K) whether each point is to be trusted."""
    windows, unknown = runs.windows(), complex(np.nan, np.nan)
    middle, pace = _expectation(np.where(scores >= UNSURE, z, unknown), windows)
    mirror = skeleton.flip_indices
    as_given, exchanged = (each + each[:, mirror] for each in (abs(z - middle), abs(z[:, mirror] - middle)))
    swapped = (exchanged < as_given / 2) & (
        as_given > 1.5 * (pace + pace[:, mirror]) + _LEAST_JUMP / 2 * sizes[:, None]
    )
    swapped &= (scores >= UNSURE) & (scores[:, mirror] >= UNSURE)
    z[swapped], scores[swapped] = z[:, mirror][swapped], scores[:, mirror][swapped]
    first, last = runs.bounds
    off_centre = abs(windows[:, _WINDOW // 2] - np.arange(len(z)))[:, None]
    jumped = abs(z - middle) > _LEAST_JUMP * sizes[:, None] + (2.5 + 1.5 * off_centre) * pace
    return (scores >= UNSURE) & ~(jumped & (last - first >= _WINDOW - 1)[:, None])


def _stiffness(runs: _Runs, z: Array, weights: Array) -> Array:
    """(K,) the one that best predicts every fifth row from the others, on stretches from all over the recording."""
    rows = np.flatnonzero(np.arange(len(z)) // 200 % (len(z) // _SAMPLE_ROWS + 1) == 0)
    sample = _Runs(np.cumsum(np.diff(runs.ids[rows], prepend=0) + np.diff(rows, prepend=0) != 1), runs.ticks[rows])
    (first, last), z, weights, places = sample.bounds, z[rows], weights[rows], np.arange(len(rows))
    hidden = ((places % 5 == 2) & (places > first) & (places < last))[:, None]
    penalty, known = sample.penalty(), np.where(hidden, _NO_WEIGHT, weights)
    errors = [(abs(_solve(penalty, each, z, known) - z) * weights * hidden).sum(axis=0) for each in _STIFFNESSES]
    return _STIFFNESSES[np.argmin(errors + _POOLING * np.mean(errors, axis=1, keepdims=True), axis=0)]


def _smoothed(runs: _Runs, z: Array, weights: Array, sizes: Array) -> Array:
    """The body's path and the limbs' movement on it are smoothed apart, since the first has far less noise."""
    penalty = runs.penalty()
    for again in (True, False):
        centre = _solve(penalty, 0.03, z, weights).mean(axis=1, keepdims=True)
        parts = (centre, weights.mean(axis=1, keepdims=True)), (z - centre, weights)
        smooth = sum(_solve(penalty, _stiffness(runs, *part), *part) for part in parts)
        if again:  # lesser jumps stand out only now
            misfit = abs(smooth - z) / sizes[:, None]
            limit = max(2.5 * np.median(misfit[weights > _NO_WEIGHT]), 0.01) if (weights > _NO_WEIGHT).any() else 1
            weights = np.maximum(weights * np.minimum(limit / misfit.clip(1e-9), 1) ** 2, _NO_WEIGHT)
    return np.asarray(smooth)


def _near_trusted(trusted: Array, runs: _Runs, reach: float) -> Array:
    """(T, K) whether a point lies in a short gap between trusted ones, or just past the first or last of them."""
    (first, last), rows = runs.bounds, np.arange(len(trusted))[:, None]
    before = np.maximum.accumulate(np.where(trusted, rows, -1), axis=0)
    after = np.minimum.accumulate(np.where(trusted, rows, len(rows))[::-1], axis=0)[::-1]
    ticks = runs.ticks[:, None]
    since = np.where(before >= first[:, None], ticks - runs.ticks[before], np.inf)
    until = np.where(after <= last[:, None], runs.ticks[after % len(rows)] - ticks, np.inf)
    at_end = (rows == first[:, None]) | (rows == last[:, None])
    return (since + until <= reach) | (at_end & (np.minimum(since, until) < 1.5))


def _smooth_batch(
    poses: Poses, frame_ids: Array, ticks: Array, reach: float, skeleton: Skeleton, width: float | None
) -> Poses:
    frames = np.searchsorted(frame_ids, poses.image_ids)
    goes_on = (np.diff(poses.track_ids) == 0) & (np.diff(ticks[frames]) <= reach)
    run_ids = np.cumsum(np.append(True, ~goes_on))
    scores = poses.scores * np.isfinite(poses.keypoints).all(axis=-1)
    points = whole_points(np.nan_to_num(poses.keypoints), scores + _NO_WEIGHT, width)
    own_boxes = np.where(np.isnan(poses.boxes), boxes.around(points), poses.boxes)
    if width is not None:  # follow each track round and round
        middle = np.median(points[..., 0], axis=1)
        path = np.unwrap(middle, period=width)
        points[..., 0] += (path - middle)[:, None]
        own_boxes[:, ::2] += width * np.round((path - boxes.centres(own_boxes)[:, 0]) / width)[:, None]
    z, sizes = points @ [1, 1j], np.hypot(*boxes.sizes(own_boxes).T).clip(1)
    trusted = _mend(z, scores, sizes, _Runs(run_ids, ticks[frames]), skeleton)

    counts = np.append(np.where(goes_on, np.diff(frames), 1), 1)  # each row, and those to be put in after it
    source = np.repeat(np.arange(len(poses)), counts)
    later = np.arange(len(source)) - (np.cumsum(counts) - counts)[source]
    frames, seen, following = frames[source] + later, later == 0, np.minimum(source + 1, len(poses) - 1)
    runs, trusted, z, scores = (
        _Runs(run_ids[source], ticks[frames]),
        trusted[source] & seen[:, None],
        z[source],
        scores[source],
    )
    smooth = _smoothed(runs, z, np.where(trusted, scores, _NO_WEIGHT), sizes[source])
    filled = ~trusted & (_near_trusted(trusted, runs, reach) | ~seen[:, None])
    z = np.where(trusted | filled, smooth, z)
    share = (later / counts[source])[:, None]
    return Poses.of(
        cylinder.wrap_points(np.stack([z.real, z.imag], axis=-1), width),
        np.where(filled, FILLED, np.where(scores == FILLED, 1.1 * FILLED, scores)),
        boxes=cylinder.wrap_boxes(own_boxes[source] * (1 - share) + own_boxes[following] * share, width),
        pose_scores=np.where(seen, poses.pose_scores[source], FILLED),
        image_ids=frame_ids[frames],
        ids=np.where(seen, poses.ids[source], NO_ID),
        track_ids=poses.track_ids[source],
    )


def smooth_tracks(
    poses: Poses, frame_ids: Array, times: Array, step: float, skeleton: Skeleton, width: float | None
) -> Iterator[Poses]:
    """In batches of whole tracks. A point that is filled in, or replaces a jump, has the confidence `FILLED`.

    Args:
        poses: In time order, with track ids.
        frame_ids, times: The frames that may be filled, ascending, and their seconds. `step` is their usual interval.
    """
    order = np.argsort(poses.track_ids, kind="stable")
    starts = np.flatnonzero(np.diff(poses.track_ids[order], prepend=NO_ID - 1))
    for rows in np.split(order, starts[np.diff(starts // _BATCH_ROWS, prepend=0) > 0]) if len(poses) else ():
        yield _smooth_batch(poses[rows], frame_ids, times / step, LONGEST_GAP / step + 1.01, skeleton, width)
