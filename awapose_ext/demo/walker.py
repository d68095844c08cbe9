"""A walking person: a jointed body in three dimensions, seen from the side of the room."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from awapose_ext.demo.figure import Figure, Tint, shade, tint, towards

_RIM = 0.005
_DARK: Tint = (25, 20, 20)
_SHOULDERS = 0.82
_HIPS = 0.52
"""Above the soles, in body heights."""

Place = tuple[float, float, float]
"""Forward, to the person's right, and up, in body heights."""


@dataclass(frozen=True)
class Walker:
    """How one person looks and walks.

    Attributes:
        heading: Degrees: 0 faces the camera, 90 the image's right, 180 away.
        stride: The thighs' swing in degrees.
        arms: For the right and the left arm, the degrees by which the elbow is bent and the arm held out.
    """

    heading: float
    stride: float
    arms: tuple[tuple[float, float], ...]
    girth: float
    long_sleeves: bool
    shirt: Tint
    trousers: Tint
    skin: Tint
    hair: Tint

    @classmethod
    def random(cls, rng: np.random.Generator, direction: int) -> Walker:
        """Someone who goes right (`direction` 1) or left (-1), at a slant towards the camera or away from it."""
        slant = rng.uniform(15, 62)
        return cls(
            heading=direction * (slant if rng.random() < 0.6 else 180 - slant),
            stride=rng.uniform(14, 28),
            arms=tuple((rng.uniform(10, 35) + 55 * (rng.random() < 0.2), rng.uniform(8, 24)) for _ in range(2)),
            girth=rng.uniform(0.9, 1.2),
            long_sleeves=rng.random() < 0.5,
            shirt=tint(rng.random(), rng.uniform(0.45, 0.95), rng.uniform(0.6, 1)),
            trousers=tint(rng.random(), rng.uniform(0.3, 0.8), rng.uniform(0.25, 0.6)),
            skin=tint(0.07, rng.uniform(0.25, 0.55), rng.uniform(0.6, 0.98)),
            hair=tint(rng.uniform(0.03, 0.11), 0.6, rng.uniform(0.08, 0.35)),
        )

    @property
    def faces_camera(self) -> bool:
        return abs(self.heading) < 90

    def pose(self, phase: float) -> Figure:
        """The person at `phase` degrees of a stride: one unit tall, standing on 0, with all of JRDB's joints."""
        figure = Figure()
        far, near = ("left", "right") if self.heading > 0 else ("right", "left")
        self._arm(figure, far, phase, 0.72)
        self._leg(figure, far, phase, 0.72)
        self._leg(figure, near, phase, 1.0)
        self._torso(figure)
        self._head(figure)
        self._arm(figure, near, phase, 1.0)
        return figure

    def _seen(self, forward: float, right: float, up: float) -> complex:
        angle = math.radians(self.heading)
        return complex(forward * math.sin(angle) - right * math.cos(angle), -up)

    def _chain(self, start: Place, bones: list[tuple[float, float]], spread: float) -> list[complex]:
        """Joints that hang from `start`: each bone is a length and degrees ahead of straight down."""
        (forward, right, up), joints = start, [self._seen(*start)]
        for length, swing in bones:
            step = length * towards(swing) * towards(spread).real
            forward, right, up = forward + step.imag, right + length * towards(spread).imag, up - step.real
            joints.append(self._seen(forward, right, up))
        return joints

    def _arm(self, figure: Figure, side: str, phase: float, light: float) -> None:
        sign = 1 if side == "right" else -1
        bend, spread = self.arms[side == "left"]
        swing = -sign * self.stride * towards(phase).real
        joints = self._chain((0, sign * 0.11, _SHOULDERS), [(0.17, swing), (0.15, swing + bend)], sign * spread)
        radii, sleeve = [radius * self.girth for radius in (0.032, 0.026, 0.02)], shade(self.shirt, 0.9 * light)
        figure.limb(joints[1:], radii[1:], sleeve if self.long_sleeves else shade(self.skin, light), _RIM)
        figure.limb(joints[:2], radii[:2], sleeve, _RIM)
        figure.dot(joints[2], 0.025, shade(self.skin, light))
        figure.points |= {f"{side} {name}": at for name, at in zip(("shoulder", "elbow", "wrist"), joints, strict=True)}

    def _leg(self, figure: Figure, side: str, phase: float, light: float) -> None:
        sign = 1 if side == "right" else -1
        beat = sign * self.stride * towards(phase)
        swing, bend = beat.real + 4, 6 + 2 * max(-beat.imag, 0)
        joints = self._chain((0, sign * 0.055, _HIPS), [(0.245, swing), (0.245, swing - bend)], sign * 2)
        radii = [radius * self.girth for radius in (0.05, 0.036, 0.025)]
        figure.limb(joints, radii, shade(self.trousers, light), _RIM)
        figure.limb([joints[2], joints[2] + self._seen(0.07, 0, -0.012)], [0.024, 0.018], shade(self.hair, light))
        figure.points |= {f"{side} {name}": at for name, at in zip(("hip", "knee", "foot"), joints, strict=True)}

    def _torso(self, figure: Figure) -> None:
        radius = 0.055 * self.girth
        ring = [(0.06, _SHOULDERS - 0.03), (0.035, _HIPS + 0.05), (-0.035, _HIPS + 0.05), (-0.06, _SHOULDERS - 0.03)]
        figure.limb([self._seen(0, right, up) for right, up in [*ring, ring[0]]], [radius] * 5, self.shirt, _RIM)
        if self.faces_camera:  # an open jacket over a pale top
            figure.limb([self._seen(0.04, 0, _SHOULDERS), self._seen(0.04, 0, 0.56)], [0.02, 0.012], (245, 245, 240))
        else:  # a rucksack
            figure.limb(
                [self._seen(-0.06, 0, 0.75), self._seen(-0.06, 0, 0.67)], [0.05, 0.055], shade(self.shirt, 0.45)
            )
        figure.points |= {"center shoulder": self._seen(0, 0, _SHOULDERS), "center hip": self._seen(0, 0, _HIPS)}

    def _head(self, figure: Figure) -> None:
        figure.limb([self._seen(0, 0, _SHOULDERS + 0.02), self._seen(0, 0, 0.9)], [0.022, 0.022], self.skin)
        layers = [(self._seen(-0.008, 0, 0.938), 0.062, self.hair), (self._seen(0.02, 0, 0.918), 0.052, self.skin)]
        for centre, radius, colour in layers if self.faces_camera else layers[::-1]:
            figure.dot(centre, radius, colour)
        eyes = {"right eye": self._seen(0.04, 0.024, 0.925), "left eye": self._seen(0.04, -0.024, 0.925)}
        for eye in eyes.values() if self.faces_camera else ():
            figure.dot(eye, 0.007, _DARK)
        figure.points |= eyes | {"head": self._seen(0, 0, 0.98)}
