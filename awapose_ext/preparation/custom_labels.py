"""Users' label files, checked and joined into one set."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from awapose_ext.errors import InputError, some
from awapose_ext.formats.coco import read_labels
from awapose_ext.formats.dlc_labels import read_dlc_labels
from awapose_ext.formats.labels import Info, Labels, Photo
from awapose_ext.geometry.boxes import around, has_area, sizes
from awapose_ext.poses import Array, Poses
from awapose_ext.preparation.outcome import LeftOut
from awapose_ext.preparation.photo_search import Pixels, find_photos, measure
from awapose_ext.preparation.prepared_set import PreparedSet
from awapose_ext.preparation.splits import named_split

BOX_MARGIN = 0.15
"""A derived box passes the keypoints on every side by this share of their longer extent."""
_SMALLEST_MARGIN = 0.02  # of the photo's longer side, for an animal with a single point
_OUTSIDE_MARGIN = 0.1  # of the photo's size: a limb may be labelled a little past the edge
_MOST_OUTSIDE = 0.2  # of all points: more than this is not a slip of the hand


def gather(
    files: Sequence[Path],
    left_out: LeftOut,
    *,
    images: Path | None,
    category: str | None,
    pixels: Pixels | None,
    skip_missing: bool,
) -> tuple[Labels, dict[int, str | None]]:
    """All usable labels under new ids, and for each photo the split that its label file is named after."""
    parts = [_read(file, category) for file in files]
    skeleton = parts[0].skeleton
    photos: dict[Path, Photo] = {}
    poses: dict[Path, Poses] = {}
    origin: dict[Path, Path] = {}
    folders, missing = [], []
    for file, part in zip(files, parts, strict=True):
        names = part.skeleton.keypoints
        if differing := sorted(set(names) ^ set(skeleton.keypoints)):
            raise InputError(f"{file}: has other keypoints than {files[0]} ({some(differing)}); prepare them apart")
        animals = _labelled(part, [names.index(name) for name in skeleton.keypoints], left_out)
        known = images or (PreparedSet(file, part).found_folder if part.image_root else None)
        folder, found = find_photos(file, [part.photos[i].file_name for i in animals], known)
        folders.append(folder)
        for i, own in animals.items():
            photo = part.photos[i]
            if (path := found.get(photo.file_name)) is None:
                missing.append(photo.file_name)
            elif path not in photos:
                photos[path], poses[path], origin[path] = photo, own, file
            elif named_split(origin[path]) != named_split(file):
                raise InputError(f"{path}: is in both {origin[path]} and {file}; a photo belongs to one split only")
            elif np.array_equal(own.keypoints, poses[path].keypoints):
                left_out["repeats of a photo and its labels"].append(photo.file_name)
            else:
                raise InputError(f"{path}: is labelled twice, differently, in {origin[path]} and in {file}; keep one")
    left_out.add_missing(missing, len(missing) + len(photos), some(dict.fromkeys(folders)), skip=skip_missing)
    if not photos:
        raise InputError(f"{some(files)}: no photo has a labelled keypoint")

    pixels, size = measure(photos, pixels or next((p.info.pixels for p in parts if p.info.source), None))
    root = Path(os.path.commonpath([*folders, *(path.parent for path in photos)]))
    numbered = {
        i: Photo(i, path.relative_to(root).as_posix(), *size[path], photo.species)
        for i, (path, photo) in enumerate(photos.items(), 1)
    }
    joined = Poses.concatenate([own.with_(image_ids=i) for i, own in enumerate(poses.values(), 1)])
    labels = Labels(numbered, joined, skeleton, Info("custom", str(root), pixels))
    labels = _with_boxes(_within_photos(labels, left_out, some(files)))
    labels = replace(labels, poses=labels.poses.with_(ids=np.arange(len(labels.poses)) + 1))
    return labels, {i: named_split(file) for i, file in enumerate(origin.values(), 1) if i in labels.photos}


def _read(file: Path, category: str | None) -> Labels:
    if file.suffix.lower() == ".json":
        return read_labels(file, category, with_boxes=True)
    if file.suffix.lower() in (".csv", ".tsv", ".txt"):
        return read_dlc_labels(file)
    raise InputError(f"{file}: expected a COCO keypoint file (.json) or DeepLabCut's CollectedData file (.csv)")


def _usable(poses: Poses) -> Array:
    """(N,) the animals that have keypoints, and those with a box on the same photos."""
    posed = poses.scores.any(axis=1)
    return posed | (has_area(poses.boxes) & np.isin(poses.image_ids, poses.image_ids[posed]))


def _labelled(part: Labels, order: list[int], left_out: LeftOut) -> dict[int, Poses]:
    """By photo id, the animals, with their keypoints in the given order. One with only a box is kept for detectors."""
    poses = part.poses.with_(keypoints=part.poses.keypoints[:, order], scores=part.poses.scores[:, order])
    usable = _usable(poses)
    animals = poses[usable].by_image()
    for i in poses.image_ids[~usable].tolist():
        if i in animals:
            left_out["animals without keypoints or a box, beside kept ones"].append(part.photos[i].file_name)
    for i, photo in part.photos.items():
        if i not in animals:
            left_out["photos without keypoints"].append(photo.file_name)
    return animals


def _within_photos(labels: Labels, left_out: LeftOut, source: str) -> Labels:
    """Unlabel the points that lie far outside their photo."""
    poses = labels.poses
    relative = poses.keypoints / labels.photo_sizes[:, None]
    outside = (np.abs(relative - 0.5) > 0.5 + _OUTSIDE_MARGIN).any(axis=-1)
    names = [
        f"{labels.skeleton.keypoints[k]} at ({poses.keypoints[row, k, 0]:g}, {poses.keypoints[row, k, 1]:g}) "
        f"in {labels.photos[poses.image_ids[row]].file_name}"
        for row, k in np.argwhere(outside)
    ]
    if len(names) > _MOST_OUTSIDE * np.count_nonzero(poses.scores):
        raise InputError(
            f"{source}: {len(names):,} points lie far outside their photos, such as {names[0]}. "
            "Were the photos resized, or did a spreadsheet drop the decimal points?"
        )
    if poses.keypoints.max() <= 1:
        raise InputError(f"{source}: no coordinate is above 1; expected pixels, not fractions of the photo")
    if names:
        left_out["points far outside their photo"] += names
    poses = poses.with_(keypoints=np.where(outside[..., None], 0, poses.keypoints), scores=poses.scores * ~outside)
    poses = poses[_usable(poses)]
    kept = set(poses.image_ids.tolist())
    for i in sorted(labels.photos.keys() - kept):
        left_out["photos without keypoints"].append(labels.photos[i].file_name)
    return replace(labels, poses=poses).subset(kept)


def _with_boxes(labels: Labels) -> Labels:
    """Give each animal without a box one around its keypoints."""
    poses, size = labels.poses, labels.photo_sizes
    given = has_area(poses.boxes)
    tight = around(np.clip(poses.keypoints, 0, size[:, None]), poses.scores > 0)
    margin: Array = np.maximum(BOX_MARGIN * sizes(tight).max(axis=1), _SMALLEST_MARGIN * size.max(axis=1))
    derived = np.clip(tight + margin[:, None] * [-1, -1, 1, 1], 0, np.tile(size, 2))
    labels = replace(labels, poses=poses.with_(boxes=np.where(given[:, None], poses.boxes, derived)))
    return labels.with_info(boxes="given" if given.all() else "mixed" if given.any() else "derived")
