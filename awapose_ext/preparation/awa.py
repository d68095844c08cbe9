"""From the authors' clone and the AwA2 photos to COCO files for each protocol and fold."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from tqdm import tqdm

from awapose_ext.errors import InputError, some
from awapose_ext.formats.awa_release import Annotation, annotation_files, read_annotation
from awapose_ext.formats.files import check_writable
from awapose_ext.formats.images import check_whole, image_size
from awapose_ext.formats.labels import Info, Labels, Photo
from awapose_ext.formats.synthetic import is_synthetic
from awapose_ext.geometry.boxes import has_area
from awapose_ext.poses import Poses
from awapose_ext.preparation.awa_folds import Folds, authors_folds, disjoint_folds
from awapose_ext.preparation.folder import earlier_set, write_folder
from awapose_ext.preparation.outcome import LeftOut
from awapose_ext.skeletons import AWA

log = logging.getLogger(__name__)

_NOT_IN_THE_PAPER = ("sample", "rat")
_BOX_TOLERANCE = 10
"""Pixels. No box of the release passes its photo's edge by more than 5."""


@dataclass(frozen=True)
class PreparedAwA:
    """What was written: `labels` is all.json. `recovered` names the misspelt points that were put in their place."""

    labels: Labels
    folds: Folds
    left_out: LeftOut
    recovered: list[str]


def prepare_awa(
    clone: Path,
    images: Path,
    out: Path,
    *,
    folds: Literal["disjoint", "authors"] = "disjoint",
    seed: int = 0,
    multi_animal: bool = False,
    skip_missing: bool = False,
    overwrite: bool = False,
) -> PreparedAwA:
    """Write `out/all.json` and `out/{seen,unseen}/fold{1..5}/{train,val,test}.json`.

    Args:
        images: `JPEGImages`, or a folder above it.
        multi_animal: Also train on the photos with several animals. Validation and test sets stay the same.
    """
    files = annotation_files(clone)
    root = _find_photos(images, {path.parent.name for path in files})
    check_writable(out)
    left_out = LeftOut()
    animals, single_names = _read(files, left_out, multi_animal)
    missing = [name for name in animals if not (root / name).is_file()]
    left_out.add_missing(missing, len(animals), root, skip=skip_missing)
    names = sorted(animals.keys() - set(missing))
    if not names:
        raise InputError(f"{clone}: no annotation is usable: {some(f'{len(v):,} {k}' for k, v in left_out.items())}")

    for name in names:
        check_whole(root / name)
    photos = {
        i: Photo(i, name, *image_size(root / name, upright=False), species=name.partition("/")[0])
        for i, name in enumerate(tqdm(names, "Reading photo sizes", disable=None, leave=False), 1)
    }
    poses = Poses.concatenate([animals[name].poses for name in names])
    image_ids = np.repeat(list(photos), [len(animals[name].poses) for name in names])
    info = Info("awa", str(root), synthetic=is_synthetic(clone), folds=folds, seed=seed)
    labels = Labels(photos, poses.with_(image_ids=image_ids, ids=np.arange(len(poses)) + 1), AWA, info)
    _warn_if_resized(labels)

    single = {i for i, photo in photos.items() if photo.file_name in single_names}
    splits = authors_folds(labels, single, seed, clone) if folds == "authors" else disjoint_folds(labels, single, seed)
    parts = {
        f"{protocol}/fold{fold}/{name}.json": (ids, dict(protocol=protocol, fold=fold, split=name))
        for (protocol, fold), split in splits.items()
        for name, ids in split.items()
    }
    write_folder(out, labels, parts, [clone], earlier_set(out, "awa"), overwrite=overwrite)
    for name in names:
        for point in animals[name].unrecovered:
            left_out["points whose misspelt name is ambiguous or already taken"].append(f"{point} in {name}")
    return PreparedAwA(labels, splits, left_out, [point for name in names for point in animals[name].recovered])


def _find_photos(images: Path, species: set[str]) -> Path:
    for pattern in ("JPEGImages", "*/JPEGImages", "*/*/JPEGImages"):
        if any((images / name).is_dir() for name in species):
            break
        found = sorted(images.glob(pattern))
        if len(found) > 1:
            raise InputError(f"{images}: holds {some(found)}; name one of them with --images")
        if found:
            return found[0].resolve()
    if not images.is_dir():
        raise InputError(f"{images}: no such folder; --images takes AwA2's JPEGImages, or a folder above it")
    return images.resolve()


def _read(files: list[Path], left_out: LeftOut, multi_animal: bool) -> tuple[dict[str, Annotation], set[str]]:
    """By photo name: the usable animals, and the photos that show only one."""
    animals, single = {}, set()
    for path in tqdm(files, "Reading annotations", disable=None, leave=False):
        species, name = path.parent.name, f"{path.parent.name}/{path.stem}.jpg"
        if species in _NOT_IN_THE_PAPER:
            left_out[f"photos in {species}/, which the paper does not use"].append(name)
            continue
        annotation = read_annotation(path)
        poses = annotation.poses
        if len(poses) > 1 and not multi_animal:
            left_out["photos with several animals (--multi-animal adds them)"].append(name)
            continue
        boxed, labelled = has_area(poses.boxes), poses.scores.any(axis=1)
        usable = boxed & labelled
        if not usable.any():
            left_out["photos without a box" if labelled.any() else "photos without keypoints"].append(name)
            continue
        for _ in np.flatnonzero(~boxed):
            left_out["animals without a box, beside kept ones"].append(name)
        animals[name] = replace(annotation, poses=poses[boxed])  # a detector needs those without keypoints too
        if len(poses) == 1:
            single.add(name)
    return animals, single


def _warn_if_resized(labels: Labels) -> None:
    beyond = (labels.poses.boxes[:, 2:] - labels.photo_sizes > _BOX_TOLERANCE).any(axis=1)
    if names := sorted({labels.photos[i].file_name for i in labels.poses.image_ids[beyond].tolist()}):
        log.warning(
            "Warning: %d photos are smaller than their labels: %s. The labels need AwA2's photos at full size.",
            len(names),
            some(names),
        )
