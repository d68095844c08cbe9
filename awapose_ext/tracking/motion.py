"""How animals move, measured on the recording itself: a velocity that drifts, and is forgotten within some seconds.

Places and velocities are complex. Their uncertainty is the same along both axes, so it takes three real numbers.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from awapose_ext.poses import Array
from awapose_ext.tracking.fragments import Bodies

_FIT_SECONDS = 0.3
_LAG_SECONDS = 1.0
_UNKNOWN = 1e12
_JOLT = 0.2
"""In sizes."""
_JOLT_CHANCE = 0.03
_TAILS = 3
"""The degrees of freedom of a Student distribution: animals stop, and turn at walls."""


class Course(NamedTuple):
    """Arrays of one shape: place, velocity, the variance of each, and their covariance."""

    place: Array
    velocity: Array
    place_variance: Array
    velocity_variance: Array
    covariance: Array

    def at(self, index: object) -> "Course":
        return Course(*(column[index] for column in self))  # type: ignore[call-overload]

    def within(self, low: complex, high: complex, across: bool) -> "Course":
        """As if it had turned at the walls of the pen with these corners. The side walls count only if `across`."""
        place, velocity = self.place, self.velocity
        for axis in (1, 1j) if across else (1j,):
            beyond = np.maximum(((place - high) / axis).real, 0) + np.minimum(((place - low) / axis).real, 0)
            place, velocity = place - 2 * beyond * axis, velocity - 2 * (velocity / axis).real * axis * (beyond != 0)
        return self._replace(place=place, velocity=velocity)


def fit_lines(bodies: Bodies, order: Array, starts: Array, counts: Array, direction: int, noise: float) -> Course:
    """The course at each `order[start]`, from a line through at most `counts` rows, going forwards or backwards."""
    steps = np.arange(max(round(_FIT_SECONDS / bodies.step), 2) + 1)[:16]
    used, first = steps < counts[:, None], order[starts]
    rows = order[starts[:, None] + direction * steps * used]
    t, z = (
        bodies.times[rows] - bodies.times[first, None],
        bodies.offset(bodies.centres[rows], bodies.centres[first, None]),
    )
    count = used.sum(axis=1)
    mean_t, mean_z = t.sum(axis=1) / count, z.sum(axis=1) / count
    spread = ((t - mean_t[:, None]) ** 2 * used).sum(axis=1)
    velocity = ((t - mean_t[:, None]) * z).sum(axis=1) / np.maximum(spread, 1e-12)
    variance = (noise * bodies.sizes[first]) ** 2
    slope_variance = np.where(count > 1, 2 * variance / np.maximum(spread, 1e-12), _UNKNOWN)
    return Course(bodies.centres[first] + mean_z - velocity * mean_t, velocity, variance, slope_variance, 0 * variance)


@dataclass(frozen=True)
class Motion:
    """`noise` is a centre's jitter in sizes, `speed` is in sizes a second along each axis, `memory` is in seconds."""

    noise: float
    speed: float
    memory: float

    @classmethod
    def measure(cls, bodies: Bodies, order: Array, left: Array) -> "Motion":
        """`order` has the rows fragment by fragment, and `left` how many rows of its fragment each one starts."""
        span, lag = max(round(_FIT_SECONDS / bodies.step), 2), max(round(_LAG_SECONDS / bodies.step), 3)

        def sample(length: int) -> Array:
            places = np.flatnonzero(left > length)
            return places[:: len(places) // 20_000 + 1]

        def velocity(places: Array) -> Array:
            return fit_lines(bodies, order, places, left[places], 1, 0).velocity / bodies.sizes[order[places]]

        a, b, c = (bodies.centres[order[sample(2) + n]] for n in range(3))
        bends = abs(bodies.offset(a, b) + bodies.offset(c, b)) / bodies.sizes[order[sample(2)]]
        noise = max(float(np.quantile(bends, 0.8)) / 4 if len(bends) else 0.03, 0.005)
        speed = max(float(np.sqrt(np.mean(abs(velocity(sample(span))) ** 2) / 2)), 0.1) if len(sample(span)) else 2.0
        if len(places := sample(lag + span)) < 30:
            return cls(noise, speed, _LAG_SECONDS)
        change = np.mean(abs(velocity(places + lag) - velocity(places)) ** 2) / (4 * speed**2)
        return cls(noise, speed, float(np.clip(-lag * bodies.step / np.log(np.clip(1 - change, 1e-3, 0.999)), 0.3, 10)))

    def advance(self, course: Course, seconds: Array, size: float) -> Course:
        kept = np.exp(-seconds / self.memory)
        reach, energy = self.memory * (1 - kept), (self.speed * size) ** 2
        place, velocity, p, v, c = course
        wander = energy * self.memory**2 * np.maximum(2 * seconds / self.memory - 3 + 4 * kept - kept**2, 0)
        return Course(
            place + reach * velocity,
            kept * velocity,
            p + 2 * reach * c + reach**2 * v + wander,
            kept**2 * v + energy * (1 - kept**2),
            kept * (c + reach * v) + energy * self.memory * (1 - kept) ** 2,
        )

    def meet(self, expected: Course, seen: Course, surprise: Array, size: float) -> tuple[Array, Course]:
        """The log density of the seen place times the likelihood ratio of its velocity, and the course after it.

        `surprise` is the seen place less the expected one.
        """
        place, velocity, p, v, c = expected
        total = p + seen.place_variance
        odds = _log_density(surprise, total)
        place, velocity = place + p / total * surprise, velocity + c / total * surprise
        p, v, c = p - p * p / total, v - c * c / total, c - p * c / total
        total, turn = v + seen.velocity_variance, seen.velocity - velocity
        unrelated = _log_density(seen.velocity, (self.speed * size) ** 2 + seen.velocity_variance)
        odds += np.logaddexp(_log_density(turn, total) - unrelated - 0.1, -2.4)
        after = Course(
            place + c / total * turn,
            velocity + v / total * turn,
            p - c * c / total,
            v - v * v / total,
            c - c * v / total,
        )
        return odds, after


def jolted(moved: Array, seconds: Array, size: float) -> Array:
    """The log density of a move that no course foretells, as when an animal starts or the camera turns."""
    return _log_density(moved, size**2 * (_JOLT**2 + (_JOLT * seconds / _FIT_SECONDS) ** 2)) + np.log(_JOLT_CHANCE)


def _log_density(offset: Array, variance: Array) -> Array:
    variance = variance * (_TAILS - 1) / _TAILS
    return -np.log(2 * np.pi * variance) - (_TAILS / 2 + 1) * np.log1p(abs(offset) ** 2 / (_TAILS * variance))
