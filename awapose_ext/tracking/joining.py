"""Identities over a whole recording: which fragments are one animal.

A beam search takes the fragments in time order. In each hypothesis every identity has a course and a signature, and a
fragment goes to one that is free at the time, starts a new one, or is false.
"""

import numpy as np

from awapose_ext.poses import NO_ID, Array, Poses
from awapose_ext.tracking.fragments import Bodies, find_fragments
from awapose_ext.tracking.motion import Course, Motion, fit_lines, jolted
from awapose_ext.tracking.signatures import Signatures

MEMORY_SECONDS = 5.0
"""Without a count, how long a subject can be hidden and keep its id."""
_BEAM = 24
_POSTURE_SECONDS = 0.5
# Log odds.
_HOPELESS = 25
_JUMP = -9.0
_OTHER_BODY = -14.0
_OTHER_BODY_AMONG_MANY = -1.5
_NEWCOMER = -1.0
_NEWCOMER_AMONG_MANY = -3.0
_DOUBT = 6.0


class _Fragments:
    """What the search needs of each fragment. `worth` is the log odds that it is an animal, going by its scores."""

    def __init__(
        self, bodies: Bodies, fragments: Array, scores: Array, colours: Array | None, count: int | None
    ) -> None:
        self.of_pose = fragments
        order, self.lengths = np.argsort(fragments, kind="stable"), np.bincount(fragments)
        starts = np.cumsum(self.lengths) - self.lengths
        places = np.arange(len(order)) - starts[fragments[order]]
        self.first, self.last = order[starts], order[starts + self.lengths - 1]
        self.motion = Motion.measure(bodies, order, self.lengths[fragments[order]] - places)
        self.heads = fit_lines(bodies, order, starts, self.lengths, 1, self.motion.noise)
        self.tails = fit_lines(bodies, order, starts + self.lengths - 1, self.lengths, -1, self.motion.noise)
        self.signatures = Signatures.measure(bodies, fragments, places[np.argsort(order)], colours)

        mean = np.bincount(fragments, scores) / self.lengths
        relative = np.minimum(mean / np.quantile(scores, 0.75).clip(1e-6), 1)
        self.worth = self.lengths * 2 * relative**3 - _DOUBT * np.clip((0.85 - relative) / 0.4, 0, 1) - 1
        if count:  # a doubtful pose that stays while all the animals are in view is something else, such as a trough
            ranked = np.lexsort((-mean[fragments], bodies.times))
            surplus = np.arange(len(ranked)) - np.searchsorted(bodies.times, bodies.times[ranked]) >= count
            extra = np.bincount(fragments[ranked], surplus) / self.lengths
            self.worth[(extra > 0.4) & (relative < 0.8)] = -np.inf


def _search(bodies: Bodies, fragments: _Fragments, slots: int, counted: bool) -> Array:
    """(F,) each fragment's identity, or `NO_ID`."""
    motion, signatures, size = fragments.motion, fragments.signatures, float(np.median(bodies.sizes))
    steady = bodies.centres[fragments.lengths[fragments.of_pose] >= min(fragments.lengths.max(), 3)]
    corners = complex(steady.real.min(), steady.imag.min()), complex(steady.real.max(), steady.imag.max())
    log_area = np.log((np.ptp(steady.real) + 2 * size) * (np.ptp(steady.imag) + 2 * size))
    sample = np.arange(len(bodies.times))[:: len(bodies.times) // 2000 + 1]
    usual_posture = max(float(np.median(bodies.unlikeness(sample, np.roll(sample, len(sample) // 2)))), 0.08)

    totals, last, names = np.zeros(1), np.full((1, slots), NO_ID), np.full((1, slots), NO_ID)
    courses = Course(*np.zeros((2, 1, slots), complex), *np.ones((3, 1, slots)))
    means, variances = np.zeros((1, slots, len(signatures.between))), np.tile(signatures.between, (1, slots, 1))
    steps, keys = [], np.random.default_rng(0).integers(1 << 56, size=len(bodies.times) + 1)
    taken = np.flatnonzero(fragments.worth > -np.inf if counted else np.ones(len(fragments.worth)))
    for f in taken.tolist():
        row, head = fragments.first[f], fragments.heads.at(f)
        waited, own_size = np.where(last < 0, np.inf, bodies.times[row] - bodies.times[last]), bodies.sizes[row]
        gap = waited.clip(0, 1e4)
        expected = motion.advance(courses, gap, own_size)
        expected = expected.within(*corners, across=bodies.width is None) if counted else expected
        odds, after = motion.meet(expected, head, bodies.offset(head.place, expected.place), own_size)
        odds = np.logaddexp(odds, jolted(bodies.offset(head.place, courses.place), gap, own_size))
        # Walls keep an animal in, so one that has long been hidden is anywhere in the pen, and no farther.
        anywhere = np.log(expected.place_variance * 2 * np.pi / np.exp(log_area) + np.exp(_JUMP)).clip(max=0)
        odds = np.logaddexp(odds + log_area, anywhere - 1 if counted else -np.inf)
        posture = 2 * (1 - bodies.unlikeness(last, row) / usual_posture)
        odds += posture.clip(-3) * np.exp(-gap / _POSTURE_SECONDS)
        alike, next_means, next_variances = signatures.meet(means, variances, f)
        odds += alike.clip(_OTHER_BODY if counted else _OTHER_BODY_AMONG_MANY)
        odds[(waited <= 0) | (waited > (1e100 if counted else MEMORY_SECONDS))] = -np.inf
        oldest, hypotheses = waited.argmax(axis=1), np.arange(len(last))
        new = np.where(
            waited[hypotheses, oldest] > (1e100 if counted else 0),
            _NEWCOMER if counted else _NEWCOMER_AMONG_MANY,
            -np.inf,
        )
        gains = np.column_stack([odds, new, np.full(len(last), -fragments.worth[f] if counted else -np.inf)])

        options = (totals[:, None] + gains).ravel()
        best = np.argsort(-options, kind="stable")[: 3 * _BEAM]
        parents, choices = np.divmod(best[options[best] >= options[best[0]] - _HOPELESS], slots + 2)
        slot, used = np.where(choices < slots, choices, oldest[parents]), choices <= slots
        # Hypotheses in which the same fragments came last have the same future, so only the best goes on.
        marks = keys[last[parents]].sum(axis=1) - np.where(used, keys[last[parents, slot]] - keys[row], 0)
        kept = np.sort(np.unique(marks, return_index=True)[1])[:_BEAM]
        parents, choices, slot, used = parents[kept], choices[kept], slot[kept], used[kept]
        totals = options[best[kept]] - options[best[0]]
        last, names, means, variances, courses = (
            last[parents],
            names[parents],
            means[parents],
            variances[parents],
            courses.at(parents),
        )

        where, source, fresh = (np.flatnonzero(used), slot[used]), (parents[used], slot[used]), choices[used] == slots
        last[where], names[where] = fragments.last[f], np.where(fresh, f, names[where])
        first_means, first_variances = signatures.meet(0 * signatures.between, signatures.between, f)[1:]
        means[where] = np.where(fresh[:, None], first_means, next_means[source])
        variances[where] = np.where(fresh[:, None], first_variances, next_variances[source])
        tail = fragments.tails.at(f)
        tail = tail._replace(velocity_variance=min(tail.velocity_variance, (motion.speed * own_size) ** 2))
        short = after.at(source)
        if fragments.lengths[f] > 1:
            short = motion.advance(short, bodies.times[fragments.last[f]] - bodies.times[row], own_size)
            short = motion.meet(short, tail, bodies.offset(tail.place, short.place), own_size)[1]
        for column, own, followed in zip(courses, tail, short, strict=True):
            column[where] = np.where(fresh | (fragments.lengths[f] > 4), own, followed)
        steps.append(
            (parents.astype(np.int8), np.where(used, names[np.arange(len(slot)), slot], NO_ID).astype(np.int32))
        )

    identities, hypothesis = np.full(len(fragments.first), NO_ID), 0
    for f, (parents, given) in zip(taken[::-1].tolist(), reversed(steps), strict=True):
        identities[f], hypothesis = given[hypothesis], parents[hypothesis]
    return identities


def _tracks(poses: Poses, times: Array) -> Array | None:
    """The poses' own tracks as fragments, if each has one and none is twice in a frame."""
    order = np.argsort(poses.track_ids, kind="stable")
    twice = (np.diff(poses.track_ids[order]) == 0) & (np.diff(times[order]) == 0)
    if twice.any() or (poses.track_ids == NO_ID).any():
        return None
    _, first, tracks = np.unique(poses.track_ids, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[tracks]


def identify(
    poses: Poses,
    times: Array,
    step: float,
    *,
    count: int | None = None,
    width: float | None = None,
    colours: Array | None = None,
) -> Array:
    """(N,) track ids from 0, in order of appearance.

    With a `count` there are at most so many, and false poses get `NO_ID`. Without, the poses' own tracks are joined.

    Args:
        times: (N,) each pose's, in seconds and ascending. `step` is the usual time from frame to frame.
        width: The image's width if it is a panorama.
        colours: (N, 3) from `signatures.body_colours`.
    """
    if not len(poses):
        return np.zeros(0, np.int64)
    bodies = Bodies.of(poses, times, step, width)
    pieces = _tracks(poses, times) if count is None else None
    fragments = _Fragments(
        bodies, find_fragments(bodies) if pieces is None else pieces, poses.pose_scores, colours, count
    )
    starts, ends = times[fragments.first], np.sort(times[fragments.last])
    room = 2 * int((np.arange(1, len(starts) + 1) - np.searchsorted(ends, starts)).max()) + 4
    names = _search(bodies, fragments, min(count, len(fragments.first)) if count else room, bool(count))[
        fragments.of_pose
    ]
    return np.where(names == NO_ID, NO_ID, np.searchsorted(np.unique(names[names != NO_ID]), names))
