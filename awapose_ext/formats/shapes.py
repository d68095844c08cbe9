"""Labels from drawing tools, in which an animal is a few named points and perhaps a box."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from awapose_ext.errors import InputError, naming, some
from awapose_ext.formats.labels import Info, Labels, Photo, as_labelled
from awapose_ext.limits import MAX_POSES_PER_FRAME
from awapose_ext.poses import Poses
from awapose_ext.skeletons import Skeleton
from awapose_ext.skeletons.skeleton import name_key

Box = tuple[float, float, float, float]
"""x1, y1, x2, y2 in pixels."""
_MARGIN = 0.05


@dataclass(frozen=True)
class Point:
    """In pixels. Shapes with the same `group` are one animal, and None is no group."""

    name: str
    x: float
    y: float
    visibility: int = 2
    group: object = None


@dataclass(frozen=True)
class Rectangle:
    name: str
    box: Box
    group: object = None

    @classmethod
    def around(cls, name: str, corners: Iterable[Sequence[float]], group: object) -> "Rectangle":
        x, y = zip(*corners, strict=True)
        return cls(name, (min(x), min(y), max(x), max(y)), group)

    def holds(self, point: Point) -> bool:
        x1, y1, x2, y2 = self.box
        margin = _MARGIN * max(x2 - x1, y2 - y1)
        return x1 - margin <= point.x <= x2 + margin and y1 - margin <= point.y <= y2 + margin


@dataclass
class Animal:
    points: list[Point] = field(default_factory=list)
    rectangle: Rectangle | None = None
    species: str = ""


def group_shapes(points: Sequence[Point], rectangles: Sequence[Rectangle], where: str) -> list[Animal]:
    """One photo's animals. Where points have no group, they are one animal, or else the boxes tell them apart."""
    if len(rectangles) > MAX_POSES_PER_FRAME:
        raise InputError(f"{where}: has {len(rectangles):,} boxes; the limit is {MAX_POSES_PER_FRAME:,}")
    grouped: dict[object, Animal] = {}
    for point in points:
        grouped.setdefault(point.group, Animal()).points.append(point)
    loose, free = grouped.pop(None, Animal()).points, []
    for rectangle in rectangles:
        if rectangle.group in grouped and grouped[rectangle.group].rectangle is None:
            grouped[rectangle.group].rectangle = rectangle
        else:
            free.append(rectangle)
    animals = list(grouped.values())
    owners = [[n for n, rectangle in enumerate(free) if rectangle.holds(point)] for point in loose]
    if loose and all(len(owner) == 1 for owner in owners):
        animals += [
            Animal([p for p, o in zip(loose, owners, strict=True) if o == [n]]) for n in sorted({o[0] for o in owners})
        ]
    elif loose:
        animals.append(Animal(loose))
    for animal in animals:
        if twice := [
            name for name, count in Counter(name_key(point.name) for point in animal.points).items() if count > 1
        ]:
            raise InputError(f"{where}: has {some(map(repr, twice))} twice in one animal; group each animal's points")
        fitting = [each for each in free if 2 * sum(map(each.holds, animal.points)) > len(animal.points)]
        if animal.rectangle is None and fitting:
            animal.rectangle = max(
                fitting, key=lambda each: (sum(map(each.holds, animal.points)), each.box[0] - each.box[2])
            )
            free.remove(animal.rectangle)
    return animals + [Animal([], rectangle) for rectangle in free]


def to_labels(
    drawn: Sequence[tuple[Photo, list[Animal]]], path: Path, skeleton: Skeleton | None = None, info: Info | None = None
) -> Labels:
    """Without a skeleton, the keypoints are in the order of the most complete animal's.

    A box without points is kept if its name is that of a box with some, so that a feeder is not taken for an animal.
    """
    kinds = {a.rectangle.name for _, own in drawn for a in own if a.points and a.rectangle}
    rows = [
        (photo.id, a) for photo, own in drawn for a in own if a.points or (a.rectangle and a.rectangle.name in kinds)
    ]
    fullest = sorted((animal for _, animal in rows), key=lambda animal: -len(animal.points))
    spelling = {name_key(name): name for name in skeleton.keypoints} if skeleton else {}  # names may be typed by hand
    names = tuple(
        dict.fromkeys(spelling.setdefault(name_key(p.name), p.name.strip()) for a in fullest for p in a.points)
    )
    if not names and skeleton is None:
        raise InputError(f"{path}: has no labelled keypoint")
    with naming(path):
        skeleton = skeleton or Skeleton(min(kinds) if len(kinds) == 1 else "animal", names)
    if unknown := [repr(name) for name in names if name not in skeleton.index]:
        raise InputError(f"{path}: has the points {some(unknown)}, which its skeleton lacks")
    triples = np.zeros((len(rows), len(skeleton), 3))
    species: dict[int, str] = {}
    for row, (image_id, animal) in enumerate(rows):
        species.setdefault(image_id, animal.species or (animal.rectangle.name if animal.rectangle else ""))
        for point in animal.points:
            triples[row, skeleton.index[spelling[name_key(point.name)]]] = point.x, point.y, point.visibility
    boxes = np.reshape([animal.rectangle.box if animal.rectangle else [np.nan] * 4 for _, animal in rows], (-1, 4))
    poses = Poses.of(triples[..., :2], triples[..., 2], boxes=boxes, image_ids=[image_id for image_id, _ in rows])
    photos = {photo.id: photo.with_(species=species.get(photo.id) or skeleton.name) for photo, _ in drawn}
    return Labels(photos, as_labelled(poses), skeleton, info or Info())
