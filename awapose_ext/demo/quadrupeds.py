"""Generated photos of quadrupeds, with labels, in the layout of the AwA-Pose release."""

import pickle
from pathlib import Path

import numpy as np

from awapose_ext.demo import scenery
from awapose_ext.demo.animal import SPECIES, Species, pose_animal
from awapose_ext.demo.figure import Figure, towards
from awapose_ext.formats.files import write_bytes
from awapose_ext.formats.images import write_image
from awapose_ext.formats.synthetic import mark_synthetic
from awapose_ext.geometry import boxes
from awapose_ext.poses import Array
from awapose_ext.skeletons import AWA

_PAIR_EVERY = 25
_OTHER_SIDE = dict(zip(AWA.keypoints, (AWA.keypoints[i] for i in AWA.flip_indices), strict=True))


def generate_awa(root: Path, photos_per_species: int, seed: int) -> None:
    """Write `root/AwA-Pose` (labels) and `root/Animals_with_Attributes2` (photos) for 20 made-up species.

    One photo in 25 shows two animals. The same arguments give the same files.
    """
    labels, photos = root / "AwA-Pose" / "Annotations", root / "Animals_with_Attributes2" / "JPEGImages"
    mark_synthetic(labels.parent)
    write_bytes(labels / "class_names.txt", "\n".join(["_background_", *AWA.keypoints]).encode())
    for s, (name, species) in enumerate(SPECIES.items()):
        for i in range(photos_per_species):
            count = 2 if (i + s) % _PAIR_EVERY == _PAIR_EVERY - 1 else 1
            rgb, animals = photograph(species, count, np.random.default_rng([seed, s, i]))
            stem = f"{name}_{10001 + i}"
            write_image(photos / name / f"{stem}.jpg", rgb, quality=88)
            label = {f"a{n}": _label(animal) for n, animal in enumerate(animals, 1)}
            write_bytes(labels / name / f"{stem}.pickle", pickle.dumps(label, protocol=3))


def photograph(species: Species, count: int, rng: np.random.Generator) -> tuple[Array, list[Figure]]:
    """An (H, W, 3) uint8 RGB picture of `count` animals, and their figures in its pixels, farthest first."""
    height = int(rng.integers(192, 241))
    size = np.array([height * 4 // 3, height])
    canvas = scenery.meadow((int(size[0]), height), rng)
    # Each animal stands in a region of its own; two regions overlap a little.
    extent = size * (1 if count == 1 else 0.62)
    figures = [_place(pose_animal(species, rng), n * (size - extent), extent, rng) for n in range(count)]
    if rng.random() < 0.3:
        left, top, right, bottom = figures[-1].box()
        figures.append(scenery.thicket(complex(rng.uniform(left, right), bottom), 0.33 * (bottom - top), rng))
    for n, figure in enumerate(figures):
        figure.paint(canvas)
        for farther in figures[:n]:
            farther.hide_behind(figure)
    return canvas, figures[:count]


def _place(animal: Figure, corner: Array, extent: Array, rng: np.random.Generator) -> Figure:
    """Turn an animal either way, tilt it, and fit it somewhere inside a region."""
    mirrored = rng.random() < 0.5
    animal = animal.placed(0, towards(rng.uniform(-12, 12)), mirrored=mirrored)
    if mirrored:
        animal.points = {_OTHER_SIDE[name]: point for name, point in animal.points.items()}
    box = animal.box()
    scale = rng.uniform(0.68, 0.92) * float(np.min(extent / boxes.sizes(box)))
    origin = corner + rng.uniform((0.1, 0.5), 0.9) * (extent - scale * boxes.sizes(box)) - scale * box[:2]
    return animal.placed(complex(*origin), scale)


def _label(animal: Figure) -> dict[str, list[float]]:
    """Plain floats only: a NumPy number would put a global in the pickle."""
    points = {name: animal.points.get(name, -1 - 1j) for name in AWA.keypoints}
    label = {name: [round(float(point.real), 2), round(float(point.imag), 2)] for name, point in points.items()}
    return label | {"bbox": animal.box().round(2).tolist()}
