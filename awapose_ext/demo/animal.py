"""Made-up species, and one animal of a species in a random pose."""

from dataclasses import dataclass, fields, replace

import numpy as np

from awapose_ext.demo.figure import Figure, Tint, shade, tint, towards

_FAR_SHADE = 0.52
_RIM = 0.008
_DARK: Tint = (25, 20, 20)
_HORN: Tint = (235, 222, 185)


@dataclass(frozen=True)
class Build:
    """Lengths and radii, in units of the distance from hip to shoulder."""

    chest: float
    rump: float
    leg: float
    leg_radius: float
    neck: float
    skull: float
    snout: float
    ear: float
    tail: float
    tail_radius: float


@dataclass(frozen=True)
class Species:
    build: Build
    antler: float
    hue: float
    pattern: str


_PLANS = {
    Build(0.27, 0.25, 0.88, 0.048, 0.58, 0.140, 0.30, 0.20, 0.28, 0.045): (
        "fen+buck",
        "tarn",
        "ridgehorn",
        "sorrelope",
    ),
    Build(0.24, 0.23, 0.62, 0.058, 0.36, 0.170, 0.17, 0.15, 0.66, 0.042): ("dune+cat", "pardle", "lyncet", "ombra"),
    Build(0.27, 0.21, 0.70, 0.052, 0.42, 0.155, 0.29, 0.22, 0.52, 0.075): ("moor+hound", "vulpet", "jarrock", "lupet"),
    Build(0.39, 0.38, 0.56, 0.088, 0.42, 0.210, 0.29, 0.15, 0.24, 0.040): ("tundrox", "bog+hog", "brumble", "grod"),
    Build(0.26, 0.24, 0.95, 0.046, 0.85, 0.125, 0.27, 0.17, 0.42, 0.030): ("spirelle", "lamet", "okarn", "camelet"),
}
_ANTLERED = {"fen+buck": 0.42, "ridgehorn": 0.34, "sorrelope": 0.38, "tundrox": 0.28, "spirelle": 0.24}
_PATTERNS = ("plain", "spots", "stripes", "patches")


def _varied(build: Build, rng: np.random.Generator, spread: float) -> Build:
    changes = {part.name: getattr(build, part.name) * rng.uniform(1 - spread, 1 + spread) for part in fields(build)}
    return replace(build, **changes)


def _species() -> dict[str, Species]:
    rng = np.random.default_rng(0)  # the species are the same whatever seed the photos have
    return {
        name: Species(_varied(plan, rng, 0.12), _ANTLERED.get(name, 0), rng.uniform(0.02, 0.14), _PATTERNS[(i + j) % 4])
        for i, (plan, names) in enumerate(_PLANS.items())
        for j, name in enumerate(names)
    }


SPECIES = _species()


def pose_animal(species: Species, rng: np.random.Generator) -> Figure:
    """An animal that faces right, with its hip at -0.5 and its shoulder at 0.5, and AwA's keypoints where in view.

    Facing right, it shows its right side. Its left legs, ear and antler are behind the body and in shadow.
    """
    build = _varied(species.build, rng, 0.06)
    coat = tint(species.hue + rng.normal(0, 0.015), rng.uniform(0.15, 0.75), rng.uniform(0.68, 0.98))
    far, near = Figure(), Figure()
    _tail(near, build, coat, rng)
    neck_angle = rng.uniform(-65, -15) if rng.random() < 0.8 else rng.uniform(-15, 35)
    root = 0.55 - 0.25j * build.chest
    skull = root + build.neck * towards(neck_angle)
    _trunk(near, build, coat, root, skull)
    _markings(near, build, coat, species.pattern, rng)

    # The delay of the hind legs' stride after the front legs': a walk, a trot or a pace.
    phase, delay, stride = rng.uniform(0, 360), rng.choice([90, 180, 0]), rng.uniform(8, 30)
    for figure, side, colour, lag in ((far, "left", shade(coat, _FAR_SHADE), 180), (near, "right", coat, 0)):
        for end, beat in (("front", phase + lag), ("back", phase + lag + delay)):
            _leg(figure, build, colour, end, side, stride * towards(beat) + rng.normal(0, 4))
    _head(near, far, build, species.antler, coat, skull, towards(0.4 * neck_angle + rng.uniform(15, 55)), rng)

    far.hide_behind(near)
    return Figure(far.strokes + near.strokes, far.points | near.points)


def _trunk(figure: Figure, build: Build, coat: Tint, root: complex, skull: complex) -> None:
    waist = (build.chest + build.rump) / 2
    base_radius, top_radius = 0.62 * build.chest, 0.72 * build.skull
    spine = [-0.5, 0.03j, 0.5, root, skull]
    figure.limb(spine, [build.rump, waist, build.chest, base_radius, top_radius], coat, _RIM)
    figure.limb([-0.25 + 0.75j * waist, 0.25 + 0.75j * waist], [0.25 * waist] * 2, shade(coat, 1.2))
    along = (skull - root) / abs(skull - root)
    crest = along * -1j
    figure.points |= {
        "neck_base": skull - along * build.skull + crest * top_radius,
        "throat_base": skull - along * build.skull - crest * top_radius,
        "neck_end": 0.5 + build.chest * (crest - 0.6j) / abs(crest - 0.6j),
        "throat_end": 0.5 + build.chest * (0.6 - crest) / abs(0.6 - crest),
        "back_base": 0.3 - 0.95j * build.chest,
        "back_middle": -0.1 + 0.03j - 1j * waist,
        "back_end": -0.5 + build.rump * towards(-105),
        "belly_bottom": 0.03j + 1j * waist,
        "body_middle_right": 0.03j,
    }


def _markings(figure: Figure, build: Build, coat: Tint, pattern: str, rng: np.random.Generator) -> None:
    radius, ink = min(build.chest, build.rump), shade(coat, rng.uniform(0.35, 0.6))
    if pattern == "stripes":
        for x in np.linspace(-0.5, 0.5, 7) + rng.normal(0, 0.02, 7):
            figure.limb([x - 0.82j * radius, x - 0.04 + 0.5j * radius], [0.028, 0.006], ink)
    elif pattern != "plain":
        count, size, colour = (14, 0.028, ink) if pattern == "spots" else (3, 0.4 * radius, (240, 236, 228))
        for x, y in rng.uniform(-1, 1, (count, 2)):
            figure.dot(0.55 * x + 0.8j * y * (radius - size), size, colour)


def _tail(figure: Figure, build: Build, coat: Tint, rng: np.random.Generator) -> None:
    base, angle = -0.5 + build.rump * towards(-150), rng.uniform(115, 235)
    middle = base + build.tail / 2 * towards(angle)
    tip = middle + build.tail / 2 * towards(angle + rng.uniform(-30, 30))
    figure.limb([base, middle, tip], [0.035, build.tail_radius, 0.6 * build.tail_radius], coat, _RIM)
    figure.points |= {"tail_base": base, "tail_end": tip}


def _leg(figure: Figure, build: Build, colour: Tint, end: str, side: str, beat: complex) -> None:
    """`beat` is the leg's place in its stride: the real part swings it, in degrees, and the imaginary part lifts it."""
    front = end == "front"
    girth = build.chest if front else build.rump
    thigh = (0.46 if front else -0.5) + 0.6j * girth + 0.07 * (side == "left")
    swing, bend = 90 - beat.real, 1.3 * max(beat.imag, 0)
    knee = thigh + 0.52 * build.leg * towards(swing - bend / 2 if front else swing + 16 + bend / 3)
    paw = knee + 0.48 * build.leg * towards(swing + bend if front else swing - 8 - bend)
    radius = build.leg_radius
    figure.limb([thigh, knee, paw], [(1.8 if front else 2.3) * radius, radius, 0.75 * radius], colour, _RIM)
    figure.limb([paw, paw + 0.7 * radius], [0.9 * radius, 0.75 * radius], shade(colour, 0.75))
    figure.points |= {f"{end}_{side}_thai": thigh, f"{end}_{side}_knee": knee, f"{end}_{side}_paw": paw}


def _head(
    near: Figure,
    far: Figure,
    build: Build,
    antler: float,
    coat: Tint,
    skull: complex,
    ahead: complex,
    rng: np.random.Generator,
) -> None:
    def at(forward: float, down: float) -> complex:
        return skull + ahead * complex(forward, down * build.skull)

    r, snout = build.skull, build.snout
    corner = at(0.45 * snout, 0.45)
    chin = corner + 0.6 * snout * ahead * towards(rng.choice([8, 8, 35]))
    near.limb([at(0, 0.4), corner, chin], [0.5 * r, 0.3 * r, 0.2 * r], shade(coat, 0.9), _RIM)
    near.limb([skull, at(snout, 0.05)], [r, 0.45 * r], coat, _RIM)
    near.limb([corner, at(snout, 0.48)], [0.007, 0.007], _DARK)
    nose, eye = at(snout + 0.3 * r, -0.1), at(0.35 * r, -0.3)
    near.dot(nose, 0.22 * r, _DARK)
    near.dot(eye, 0.17 * r, _DARK)
    near.points |= {"nose": nose, "right_eye": eye, "mouth_end_right": corner, "lower_jaw": chin}
    near.points["upper_jaw"] = at(snout + 0.2 * r, 0.4)

    droop = rng.uniform(-15, 15) - 35 * bool(antler)
    for figure, side, light, lean in ((far, "left", _FAR_SHADE, 1), (near, "right", 1.0, 0)):
        if antler:
            base = at((0.05 + 0.5 * lean) * r, -0.95)
            fork = base + 0.5 * antler * ahead * towards(-120 + 38 * lean)
            tip = fork + 0.5 * antler * ahead * towards(-100 + 38 * lean)
            figure.limb([base, fork, tip], [0.03, 0.024, 0.012], shade(_HORN, light), _RIM)
            figure.limb([fork, fork + 0.2 * antler * ahead * towards(-45)], [0.018, 0.008], shade(_HORN, light))
            figure.points |= {f"{side}_antler_base": base, f"{side}_antler_end": tip}
        base = at((-0.5 + 0.45 * lean) * r, -0.65 - 0.38 * lean)
        tip = base + build.ear * ahead * towards(-135 + droop + 28 * lean)
        figure.limb([base, (base + tip) / 2, tip], [0.035, 0.048, 0.012], shade(coat, light), _RIM)
        figure.points |= {f"{side}_earbase": base, f"{side}_earend": tip}
