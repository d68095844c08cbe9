"""Users' label files, checked and joined into one set."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from awapose_ext.errors import InputError, some
from awapose_ext.formats.dlc_project import FOLDER as VIDEO_FOLDERS
from awapose_ext.formats.labels import Info, LabelFile, Labels, Photo
from awapose_ext.formats.video_frames import keep_frame, plain_name
from awapose_ext.geometry.boxes import around, has_area, sizes
from awapose_ext.poses import Array, Poses, rows_by_image
from awapose_ext.preparation.box_check import check_boxes
from awapose_ext.preparation.outcome import LeftOut
from awapose_ext.preparation.photo_search import find_photos
from awapose_ext.preparation.prepared_set import PreparedSet
from awapose_ext.preparation.splits import named_split
from awapose_ext.preparation.survey import Pixels, survey, way_up
from awapose_ext.skeletons import Skeleton

log = logging.getLogger(__name__)

BOX_MARGIN = 0.15
"""A derived box passes the keypoints on every side by this share of their longer extent."""
_SMALLEST_MARGIN = 0.02  # of the photo's longer side, for an animal with a single point
_OUTSIDE_MARGIN = 0.1  # of the photo's size: a limb may be labelled a little past the edge
_MOST_OUTSIDE = 0.2  # of all points: more than this is not a slip of the hand
_ROBOFLOW_FRAME = re.compile(r"(?i)(.+)_(?:mp4|mov|avi|mkv)-[0-9]+_jpg\.rf\.")


@dataclass(frozen=True, eq=False)
class Gathered:
    """By photo id: the split that its label file is named after, and its thumbnail."""

    labels: Labels
    named: dict[int, str | None]
    thumbnails: dict[int, Array]


@dataclass(frozen=True, eq=False)
class _Entry:
    """A photo, and its rows in that file's poses."""

    file: LabelFile
    split: str | None
    photo: Photo
    rows: Array

    @property
    def points(self) -> Array:
        return self.file.labels.poses.keypoints[self.rows]


def gather(
    files: Sequence[LabelFile],
    frames: Path,
    left_out: LeftOut,
    *,
    images: Path | None,
    pixels: Pixels | None,
    skip_missing: bool,
) -> Gathered:
    """All usable labels under new ids, in the order of their photos' paths. `frames` takes what is decoded."""
    skeleton, source = _common_skeleton(files), some(dict.fromkeys(file.path for file in files))
    files = [replace(file, labels=file.labels.with_skeleton(skeleton)) for file in files]
    entries: dict[Path, _Entry] = {}
    folders, missing = [], []
    for file in files:
        animals, split = _labelled(file.labels, left_out), named_split(file)
        folder, paths = _locate(file, list(animals), images, frames)
        folders.append(folder)
        for i, rows in animals.items():
            entry = _Entry(file, split, file.labels.photos[i], rows)
            if (path := paths.get(i)) is None:
                missing.append(entry.photo.file_name)
            elif (first := entries.setdefault(path, entry)) is not entry:
                _check_repeat(path, first, entry)
                left_out["repeats of a photo and its labels"].append(entry.photo.file_name)
    left_out.add_missing(missing, len(missing) + len(entries), some(dict.fromkeys(folders)), skip=skip_missing)
    if not entries:
        raise InputError(f"{source}: no photo has a labelled keypoint")

    entries = dict(sorted(entries.items(), key=lambda item: str(item[0])))
    looks = survey(list(entries))
    pixels = pixels or next((file.labels.info.pixels for file in files if file.labels.info.source), None)
    pixels = way_up({path: entry.photo for path, entry in entries.items()}, looks, pixels)
    root = os.path.commonpath([*folders, *{os.path.dirname(path) for path in entries}])  # noqa: PTH120
    videos, bits = {path: _video(entry.photo, path) for path, entry in entries.items()}, {}
    for path in sorted(entries, key=lambda path: looks[path].bits):
        bits[videos[path] or path] = looks[path].bits
    photos = {}
    for i, (path, entry) in enumerate(entries.items(), 1):
        look, name = looks[path], str(path)[len(root) :].lstrip("/")
        depth = look.bits and bits[videos[path] or path]
        photos[i] = Photo(i, name, *look.size_in(pixels), entry.photo.species, videos[path], look.pixel_hash, depth)
    labels = Labels(photos, _joined(list(entries.values())), skeleton, Info("custom", root, pixels))
    labels = _within_photos(labels, left_out, source)
    for file, ids in _by_file(list(entries.values())).items():
        check_boxes(labels.subset(ids), file.path)
    labels = _with_boxes(labels)
    labels = replace(labels, poses=labels.poses.with_(ids=np.arange(len(labels.poses)) + 1))
    kept = [(i, path) for i, path in enumerate(entries, 1) if i in labels.photos]
    return Gathered(labels, {i: entries[path].split for i, path in kept}, {i: looks[p].thumbnail for i, p in kept})


def _common_skeleton(files: Sequence[LabelFile]) -> Skeleton:
    """That of the file with the most keypoints, since body parts get added as a project goes on."""
    fullest = max(files, key=lambda file: len(file.labels.skeleton))
    skeleton = fullest.labels.skeleton
    for file in files:
        own = file.labels.skeleton
        if others := [name for name in own.keypoints if name not in skeleton.index]:
            raise InputError(
                f"{file.path}: has other keypoints than {fullest.path} ({some(others)}); prepare them apart"
            )
        if absent := [name for name in skeleton.keypoints if name not in own.index]:
            log.warning("%s: does not have %s, which stay unlabelled on its photos", file.path, some(absent))
        if not absent:
            skeleton = replace(
                skeleton, edges=skeleton.edges or own.edges, flip_pairs=skeleton.flip_pairs or own.flip_pairs
            )
    return skeleton


def _locate(file: LabelFile, ids: Sequence[int], images: Path | None, frames: Path) -> tuple[Path, dict[int, Path]]:
    """The photos' folder, and by id the paths of those that exist or can be decoded."""
    photos = file.labels.photos
    known = images or (PreparedSet(file.path, file.labels).found_folder if file.labels.image_root else None)
    names = {i: photos[i].file_name for i in ids if not (file.own_frames and i in file.frames)}
    folder, found = find_photos(file.path, list(names.values()), known, file.subset)
    paths = {i: found[name] for i, name in names.items() if name in found}
    decoded = [i for i in ids if i not in paths and i in file.frames]
    for i in decoded:
        own = frames / plain_name(photos[i].video)
        paths[i] = keep_frame(own, PurePosixPath(photos[i].file_name).stem, ".png", file.frames[i]())
    return frames.resolve() if decoded and not found else folder, paths


def _check_repeat(path: Path, first: _Entry, second: _Entry) -> None:
    a, b = first.file.path, second.file.path
    if first.split != second.split:
        places = f"{first.split} and {second.split} of {a}" if a == b else f"{a} and {b}"
        raise InputError(f"{path}: is in both {places}; a photo belongs to one split only")
    if first.points.shape != second.points.shape or not np.allclose(first.points, second.points, atol=0.01):
        raise InputError(f"{path}: is labelled twice, differently, in {a} and in {b}; keep one")


def _video(photo: Photo, path: Path) -> str:
    """As the labels name it, or else DeepLabCut's folder or Roboflow's name for a frame."""
    for parts in (photo.file_name.split("/"), path.parts):
        if not photo.video and parts[-3:-2] in ([VIDEO_FOLDERS], (VIDEO_FOLDERS,)):
            return parts[-2]
    return photo.video or (match[1] if (match := _ROBOFLOW_FRAME.match(path.name)) else "")


def _by_file(entries: Sequence[_Entry]) -> dict[LabelFile, list[int]]:
    """The entries' places, from 1, which are their photos' ids."""
    ids: dict[LabelFile, list[int]] = {}
    for i, entry in enumerate(entries, 1):
        ids.setdefault(entry.file, []).append(i)
    return ids


def _joined(entries: Sequence[_Entry]) -> Poses:
    parts = []
    for file, ids in _by_file(entries).items():
        rows = [entries[i - 1].rows for i in ids]
        parts.append(file.labels.poses[np.concatenate(rows)].with_(image_ids=np.repeat(ids, list(map(len, rows)))))
        if 0 < parts[-1].keypoints.max() <= 1:
            raise InputError(f"{file.path}: no coordinate is above 1; expected pixels, not fractions of the photo")
    joined = Poses.concatenate(parts)
    return joined[np.argsort(joined.image_ids, kind="stable")]


def _usable(poses: Poses) -> Array:
    """(N,) the animals that have keypoints, and those with a box on the same photos."""
    posed = poses.scores.any(axis=1)
    return posed | (has_area(poses.boxes) & np.isin(poses.image_ids, poses.image_ids[posed]))


def _labelled(part: Labels, left_out: LeftOut) -> dict[int, Array]:
    """By photo id, the animals' rows. One with only a box is kept for detectors."""
    poses = part.poses
    kept = np.flatnonzero(usable := _usable(poses))
    animals = {i: kept[rows] for i, rows in rows_by_image(poses.image_ids[kept]).items()}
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
