"""AwA-Pose as its authors released it: one pickle of labels for each photo, and their test sets."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from awapose_ext.errors import InputError
from awapose_ext.formats.awa_pickle import read_pickle
from awapose_ext.formats.coco_schema import Number
from awapose_ext.limits import MAX_KEYPOINTS, MAX_POSES_PER_FRAME
from awapose_ext.poses import Poses
from awapose_ext.skeletons import AWA

ANNOTATIONS = "Annotations"
FOLD_FILES = "code/deep-high-resolution-net.pytorch/data/quadruped_keypoints/coco_format"

_ABSENT = (-1.0, -1.0)
_Values = Annotated[tuple[Number, ...], msgspec.Meta(max_length=4)]
_Animal = Annotated[dict[str, _Values], msgspec.Meta(max_length=MAX_KEYPOINTS)]
_Animals = Annotated[dict[str, _Animal], msgspec.Meta(max_length=MAX_POSES_PER_FRAME)]


@dataclass(frozen=True)
class Annotation:
    """One photo's animals (visibility 0 or 2; NaN boxes where absent), and the names of points under unknown keys."""

    poses: Poses
    recovered: list[str]
    unrecovered: list[str]


def annotation_files(clone: Path) -> list[Path]:
    """Every `Annotations/<species>/<stem>.pickle`, sorted."""
    files = sorted(path for path in (clone / ANNOTATIONS).glob("*/*.pickle") if not path.name.startswith("."))
    if not files:
        raise InputError(
            f"{clone}: has no {ANNOTATIONS}/<species>/*.pickle; give the root of a clone of github.com/prinik/AwA-Pose"
        )
    return files


def read_annotation(path: Path) -> Annotation:
    """A point under a misspelt name is recovered where the name it stands for has no point."""
    points, boxes, recovered, unrecovered = [], [], [], []
    for animal_name, animal in sorted(read_pickle(path, _Animals).items()):
        for name, values in animal.items():
            if len(values) != (expected := 4 if name == "bbox" else 2):
                raise InputError(f"{path}: {name!r} of {animal_name!r} has {len(values)} numbers; expected {expected}")
        boxes.append(animal.pop("bbox", (np.nan,) * 4))
        for name in sorted(animal.keys() - AWA.index.keys()):
            if animal[name] == _ABSENT:
                continue
            meant = intended_name(name)
            if meant and animal.get(meant, _ABSENT) == _ABSENT:
                animal[meant] = animal[name]
                recovered.append(name)
            else:
                unrecovered.append(name)
        points.append([animal.get(name, _ABSENT) for name in AWA.keypoints])
    keypoints = np.array(points).reshape(-1, len(AWA), 2)
    visible = (keypoints != _ABSENT).any(axis=-1)
    poses = Poses.of(np.where(visible[..., None], keypoints, 0), 2 * visible, boxes=np.reshape(boxes, (-1, 4)))
    return Annotation(poses, recovered, unrecovered)


@lru_cache
def intended_name(typed: str) -> str | None:
    """The only keypoint that a misspelt name can mean, if there is just one.

    Case and underscores aside, the name may have one wrong letter, or stop short, perhaps with a stray 'a' after it.
    """
    letters = typed.casefold().replace("_", "")
    meant = []
    for name in AWA.keypoints:
        proper = name.replace("_", "")
        mistyped = len(letters) == len(proper) and sum(map(str.__ne__, letters, proper)) <= 1
        if mistyped or proper.startswith(letters.removesuffix("a")):
            meant.append(name)
    return meant[0] if len(meant) == 1 else None


class _Listed(msgspec.Struct):
    id: str


class _FoldFile(msgspec.Struct):
    images: list[_Listed]


def read_test_set(clone: Path, protocol: str, fold: int) -> set[str]:
    """The file stems in the authors' test set for fold 1 to 5 of the 'seen' or 'unseen' protocol."""

    def stems(name: str) -> set[str]:
        path = clone / FOLD_FILES / f"{name}.pickle"
        if not path.exists():
            raise InputError(f"{path}: no such file; --folds authors needs the whole of the authors' repository")
        return {image.id for image in read_pickle(path, _FoldFile).images}

    if protocol == "unseen":
        return stems(f"dataset_val_{fold}")
    if fold == 1:  # its own file is empty in the release
        return stems("dataset") - stems("supervised_dataset_train_1")
    return stems(f"supervised_dataset_val_{fold}")
