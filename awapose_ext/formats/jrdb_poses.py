"""JRDB-Pose's label and prediction files: one view each, with an image id of frame number + 1."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from awapose_ext.errors import InputError
from awapose_ext.formats.files import decode_json, read_bytes
from awapose_ext.geometry import boxes
from awapose_ext.limits import MAX_POSES_PER_FRAME
from awapose_ext.poses import NO_ID, Array, Poses
from awapose_ext.skeletons import JRDB

log = logging.getLogger(__name__)

LARGEST = 1e15
"""No number in a file may be larger. Below it, ids are exact in float64 and squared distances stay finite."""


class Record(msgspec.Struct, gc=False):
    """One pose. An id may be a whole float, since arrays are often dumped so."""

    image_id: int | float
    keypoints: tuple[float, ...]
    bbox: tuple[float, float, float, float] | None = None
    score: float | None = None
    track_id: int | float | None = None


class _Label(Record, gc=False):
    id: float | None = None
    area: float | None = None
    is_crowd: bool | float = False


class _Image(msgspec.Struct, gc=False):
    id: float
    file_name: str


class _LabelFile(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Label]


class PredictionFile(msgspec.Struct):
    annotations: list[Record]
    images: msgspec.Raw = msgspec.Raw()
    """Empty if the file has no such key. It is never read: the leaderboard goes by `image_id` alone."""


@dataclass(frozen=True, eq=False)
class PoseLabels:
    """One view's labels.

    Attributes:
        frames: Each frame's `file_name`, relative to `images/`, by image id, in file order. Empty frames are there too.
        poses: In file order. `scores` is the visibility (0 invisible, 1 occluded, 2 visible) and `boxes` is NaN in the
            released files. On a panorama x wraps joint by joint. Annotation `ids` are not unique.
        areas: (N,) each label's `area` in square pixels; NaN where it has none, as in the released files.
        crowd: (N,) each label's `is_crowd`.
    """

    frames: dict[int, str]
    poses: Poses
    areas: Array
    crowd: Array

    def select(self, image_ids: Sequence[int]) -> "PoseLabels":
        """The labels of those frames alone, still in file order."""
        wanted = set(image_ids)
        frames = {image_id: name for image_id, name in self.frames.items() if image_id in wanted}
        rows = np.isin(self.poses.image_ids, list(frames))
        if rows.all():
            return PoseLabels(frames, self.poses, self.areas, self.crowd)
        return PoseLabels(frames, self.poses[rows], self.areas[rows], self.crowd[rows])


def _decode(data: bytes, source: object, schema: Any) -> Any:
    """Python writes NaN and Infinity, which are not JSON. Let them through, so that their record can be named."""
    try:
        return decode_json(data, source, schema)
    except InputError as error:
        if b"NaN" not in data and b"Infinity" not in data:
            raise
        try:
            value = json.loads(data)
            if schema is not _LabelFile and isinstance(value, dict) and "images" in value:
                value["images"] = msgspec.Raw(b"[]")
            return msgspec.convert(value, schema)
        except msgspec.ValidationError as mismatch:
            raise InputError(f"{source}: {mismatch}") from None
        except (ValueError, RecursionError):
            raise error from None


def _floats(values: Sequence[Any]) -> Array:
    """For `checked`. JSON's integers have no bound, and one too large for a float becomes infinite."""
    try:
        return np.array(values, np.float64)
    except OverflowError:
        return np.array([value if abs(value) <= LARGEST else np.inf for value in values])


def checked(values: Array, field: str, where: str, *, whole: bool = False) -> Array:
    """Refuse the first row of (N, ...) `values` that is not all plain numbers. `where` is 'file: list'."""
    good = np.abs(values) <= LARGEST
    if whole:
        good &= values == np.round(values)
    if not good.all():
        place = tuple(np.argwhere(~good)[0])
        found = "NaN" if np.isnan(values[place]) else values[place]
        kind = "a whole number" if whole else "finite numbers"
        raise InputError(f"{where}[{place[0]}] has {found} in {field}; expected {kind} up to {LARGEST:g}")
    return values.astype(np.int64) if whole else values


def _optional(records: Sequence[Record], field: str, where: str, absent: float, *shape: int) -> Array:
    """A field that records may lack, as (N, *shape). It holds whole numbers if `absent` is `NO_ID`."""
    values = [getattr(record, field) for record in records]
    given = np.array([value is not None for value in values], bool)
    column = np.zeros((len(values), *shape))
    column[given] = _floats([value for value in values if value is not None]).reshape(-1, *shape)
    column = checked(column, field, where, whole=absent == NO_ID)
    column[~given] = absent
    return column


def check_crowding(image_ids: Array, source: object, what: str = "poses") -> None:
    frames, counts = np.unique(image_ids, return_counts=True)
    if counts.max(initial=0) > MAX_POSES_PER_FRAME:
        raise InputError(
            f"{source}: image_id {frames[counts.argmax()]} has {counts.max():,} {what}; "
            f"the limit is {MAX_POSES_PER_FRAME:,} a frame"
        )


def _poses(records: Sequence[Record], source: object) -> Poses:
    where, size = f"{source}: annotations", 3 * len(JRDB)
    for i, record in enumerate(records):
        if len(record.keypoints) != size:
            raise InputError(
                f"{where}[{i}] has {len(record.keypoints)} numbers in keypoints; expected {size}: "
                f"x, y and a score or visibility for each of JRDB-Pose's {len(JRDB)} joints"
            )
    image_ids = checked(_floats([record.image_id for record in records]), "image_id", where, whole=True)
    check_crowding(image_ids, source)
    numbers = np.fromiter(chain.from_iterable(record.keypoints for record in records), np.float64, size * len(records))
    triples = checked(numbers.reshape(-1, len(JRDB), 3), "keypoints", where)
    return Poses.of(
        triples[..., :2],
        triples[..., 2],
        boxes=boxes.from_xywh(_optional(records, "bbox", where, np.nan, 4)),
        pose_scores=_optional(records, "score", where, 1.0),
        image_ids=image_ids,
        track_ids=_optional(records, "track_id", where, NO_ID),
    )


def repeated_track(poses: Poses) -> str | None:
    """Name the first two records that share a track id within a frame, if any do."""
    order = np.lexsort((poses.track_ids, poses.image_ids))
    frames, tracks = poses.image_ids[order], poses.track_ids[order]
    repeats = np.flatnonzero((np.diff(frames) == 0) & (np.diff(tracks) == 0) & (tracks[1:] != NO_ID))
    if not len(repeats):
        return None
    i = repeats[0]
    return (
        f"annotations[{order[i + 1]}] repeats track_id {tracks[i]} of annotations[{order[i]}] in image_id {frames[i]}"
    )


def read_labels(path: Path) -> PoseLabels:
    file = _decode(read_bytes(path), path, _LabelFile)
    ids = checked(np.array([image.id for image in file.images], np.float64), "id", f"{path}: images", whole=True)
    frames: dict[int, str] = {}
    for i, (image_id, image) in enumerate(zip(ids.tolist(), file.images, strict=True)):
        if image_id in frames:
            raise InputError(f"{path}: images[{i}] repeats id {image_id}; a label file holds one sequence")
        frames[image_id] = image.file_name
    records, where = file.annotations, f"{path}: annotations"
    areas = _optional(records, "area", where, np.nan)
    if (areas < 0).any():
        raise InputError(f"{where}[{np.argmax(areas < 0)}] has a negative area; correct it or leave it out")
    poses = _poses(records, path).with_(ids=_optional(records, "id", where, NO_ID))
    crowd = np.array([record.is_crowd != 0 for record in records], bool)
    labels = PoseLabels(frames, poses, areas, crowd).select(list(frames))
    if stray := len(poses) - len(labels.poses):
        log.warning("%s: left out %d labels on frames that its `images` does not list", path, stray)
    return labels


def decode_predictions(data: bytes, source: object) -> PredictionFile | list[Record]:
    """A prediction file as it is written: `{"annotations": [...]}` or a bare COCO result list."""
    return _decode(data, source, PredictionFile | list[Record])


def predicted_poses(file: PredictionFile | list[Record], source: object) -> Poses:
    """In file order, with x as written. Without `score` a pose gets 1, without `bbox` NaN, without `track_id` NO_ID."""
    poses = _poses(file if isinstance(file, list) else file.annotations, source)
    if repeat := repeated_track(poses):
        raise InputError(f"{source}: {repeat}; give each person their own, or leave track_id out")
    return poses


def read_predictions(path: Path) -> Poses:
    return predicted_poses(decode_predictions(read_bytes(path), path), path)
