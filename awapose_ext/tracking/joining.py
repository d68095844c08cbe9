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


class _Beam:
    """The hypotheses, best first. Each has a slot for every identity, with its last pose, name, course and signature.

    Args:
        counted: The slots are all the animals of a pen. Otherwise subjects come and go, and a slot is used again.
    """

    def __init__(self, bodies: Bodies, fragments: _Fragments, slots: int, counted: bool) -> None:
        self.bodies, self.fragments, self.slots, self.counted = bodies, fragments, slots, counted
        steady = bodies.centres[fragments.lengths[fragments.of_pose] >= min(fragments.lengths.max(), 3)]
        size, between = float(np.median(bodies.sizes)), fragments.signatures.between
        self.corners = complex(steady.real.min(), steady.imag.min()), complex(steady.real.max(), steady.imag.max())
        self.log_area = np.log((np.ptp(steady.real) + 2 * size) * (np.ptp(steady.imag) + 2 * size))
        sample = np.arange(len(bodies.times))[:: len(bodies.times) // 2000 + 1]
        self.usual_posture = max(float(np.median(bodies.unlikeness(sample, np.roll(sample, len(sample) // 2)))), 0.08)
        self.keys = np.random.default_rng(0).integers(1 << 56, size=len(bodies.times) + 1)

        self.totals, self.last, self.names = np.zeros(1), np.full((1, slots), NO_ID), np.full((1, slots), NO_ID)
        self.courses = Course(*np.zeros((2, 1, slots), complex), *np.ones((3, 1, slots)))
        self.means, self.variances = np.zeros((1, slots, len(between))), np.tile(between, (1, slots, 1))

    def step(self, f: int) -> tuple[Array, Array]:
        """Take the next fragment. Returns each hypothesis's parent, and the name that it gives the fragment."""
        times, row, signatures = self.bodies.times, self.fragments.first[f], self.fragments.signatures
        waited = np.where(self.last < 0, np.inf, times[row] - times[self.last])
        odds, after = self._follows(f, waited.clip(0, 1e4))
        alike, means, variances = signatures.meet(self.means, self.variances, f)
        parents, slot, used, fresh = self._choose(row, self._gains(f, waited, odds, alike), waited.argmax(axis=1))

        where, source = (np.flatnonzero(used), slot[used]), (parents[used], slot[used])
        self.last[where], self.names[where] = self.fragments.last[f], np.where(fresh, f, self.names[where])
        first_means, first_variances = signatures.meet(0 * signatures.between, signatures.between, f)[1:]
        self.means[where] = np.where(fresh[:, None], first_means, means[source])
        self.variances[where] = np.where(fresh[:, None], first_variances, variances[source])
        for column, values in zip(self.courses, self._course_at_end(f, after.at(source), fresh), strict=True):
            column[where] = values
        given = np.where(used, self.names[np.arange(len(slot)), slot], NO_ID)
        return parents.astype(np.int8), given.astype(np.int32)

    def _follows(self, f: int, gap: Array) -> tuple[Array, Course]:
        """The log odds, by motion and posture, that the fragment continues each slot, and the course if it does."""
        bodies, motion, row, head = (
            self.bodies,
            self.fragments.motion,
            self.fragments.first[f],
            self.fragments.heads.at(f),
        )
        size = bodies.sizes[row]
        expected = motion.advance(self.courses, gap, size)
        if self.counted:
            expected = expected.within(*self.corners, across=bodies.width is None)
        odds, after = motion.meet(expected, head, bodies.offset(head.place, expected.place), size)
        odds = np.logaddexp(odds, jolted(bodies.offset(head.place, self.courses.place), gap, size)) + self.log_area
        if self.counted:  # walls keep an animal in, so one that has long been hidden is anywhere in the pen
            anywhere = np.log(expected.place_variance * 2 * np.pi / np.exp(self.log_area) + np.exp(_JUMP)).clip(max=0)
            odds = np.logaddexp(odds, anywhere - 1)
        posture = 2 * (1 - bodies.unlikeness(self.last, row) / self.usual_posture)
        return odds + posture.clip(-3) * np.exp(-gap / _POSTURE_SECONDS), after

    def _gains(self, f: int, waited: Array, odds: Array, alike: Array) -> Array:
        """A column for continuing each slot, one for a newcomer, and one for a false fragment."""
        if self.counted:
            odds = np.where((waited > 0) & np.isfinite(waited), odds + alike.clip(_OTHER_BODY), -np.inf)
            new, false = np.where(np.isinf(waited).any(axis=1), _NEWCOMER, -np.inf), -self.fragments.worth[f]
        else:
            odds = np.where(
                (waited > 0) & (waited <= MEMORY_SECONDS), odds + alike.clip(_OTHER_BODY_AMONG_MANY), -np.inf
            )
            new, false = np.where((waited > 0).any(axis=1), _NEWCOMER_AMONG_MANY, -np.inf), -np.inf
        return np.column_stack([odds, new, np.full(len(odds), false)])

    def _choose(self, row: int, gains: Array, oldest: Array) -> tuple[Array, Array, Array, Array]:
        """Keep the best. Returns their parents, slots and whether they use those, and which that do start afresh."""
        options, keys, last = (self.totals[:, None] + gains).ravel(), self.keys, self.last
        best = np.argsort(-options, kind="stable")[: 3 * _BEAM]
        parents, choices = np.divmod(best[options[best] >= options[best[0]] - _HOPELESS], self.slots + 2)
        slot, used = np.where(choices < self.slots, choices, oldest[parents]), choices <= self.slots
        # Hypotheses in which the same fragments came last have the same future, so only the best goes on.
        marks = keys[last[parents]].sum(axis=1) - np.where(used, keys[last[parents, slot]] - keys[row], 0)
        kept = np.sort(np.unique(marks, return_index=True)[1])[:_BEAM]
        parents, self.totals = parents[kept], options[best[kept]] - options[best[0]]
        self.last, self.names, self.courses = last[parents], self.names[parents], self.courses.at(parents)
        self.means, self.variances = self.means[parents], self.variances[parents]
        return parents, slot[kept], used[kept], choices[kept][used[kept]] == self.slots

    def _course_at_end(self, f: int, at_start: Course, fresh: Array) -> list[Array]:
        """A short fragment says little of its velocity, so it leans on the course before it."""
        bodies, fragments, motion, followed = self.bodies, self.fragments, self.fragments.motion, at_start
        size, tail = bodies.sizes[fragments.first[f]], fragments.tails.at(f)
        tail = tail._replace(velocity_variance=min(tail.velocity_variance, (motion.speed * size) ** 2))
        if fragments.lengths[f] > 1:
            ahead = motion.advance(at_start, bodies.times[fragments.last[f]] - bodies.times[fragments.first[f]], size)
            followed = motion.meet(ahead, tail, bodies.offset(tail.place, ahead.place), size)[1]
        return [np.where(fresh | (fragments.lengths[f] > 4), *pair) for pair in zip(tail, followed, strict=True)]


def _search(bodies: Bodies, fragments: _Fragments, slots: int, counted: bool) -> Array:
    """(F,) each fragment's identity, or `NO_ID`."""
    beam, taken = _Beam(bodies, fragments, slots, counted), np.flatnonzero(fragments.worth > -np.inf).tolist()
    steps = [beam.step(f) for f in taken]
    identities, hypothesis = np.full(len(fragments.first), NO_ID), 0
    for f, (parents, given) in zip(reversed(taken), reversed(steps), strict=True):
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
