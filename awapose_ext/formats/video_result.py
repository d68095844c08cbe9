"""The poses of one video, and reading them from its JSON file, which may hold many hours."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from awapose_ext.errors import InputError
from awapose_ext.formats import coco_schema as schema
from awapose_ext.formats.files import check_size, decode_json
from awapose_ext.formats.labels import Info, Photo
from awapose_ext.limits import MAX_RESULT_BYTES
from awapose_ext.poses import Array, Poses
from awapose_ext.skeletons import Skeleton

_BATCH = 20_000
_FRAMES_PER_PART = 2_000


@dataclass(frozen=True, eq=False)
class VideoResult:
    """All of a video, or a stretch of it. `poses` go frame by frame, and `colours` is (N, 3) or None."""

    skeleton: Skeleton
    info: Info
    frames: list[Photo]
    poses: Poses
    colours: Array | None = None

    @classmethod
    def concatenate(cls, parts: Sequence["VideoResult"]) -> "VideoResult":
        colours = [part.colours for part in parts if part.colours is not None]
        frames, poses = [frame for part in parts for frame in part.frames], Poses.concatenate([p.poses for p in parts])
        return replace(
            parts[0],
            frames=frames,
            poses=poses,
            colours=np.concatenate(colours) if len(colours) == len(parts) else None,
        )

    @property
    def frame_ids(self) -> Array:
        return np.array([frame.id for frame in self.frames], np.int64)

    @property
    def times(self) -> Array:
        """Each frame's."""
        return np.array([frame.time for frame in self.frames], np.float64)

    @property
    def pose_times(self) -> Array:
        return self.times[np.searchsorted(self.frame_ids, self.poses.image_ids)]

    @property
    def cylinder(self) -> int | None:
        return self.frames[0].width if self.info.panorama and self.frames else None

    def select(self, rows: slice | Array) -> "VideoResult":
        return replace(self, poses=self.poses[rows], colours=None if self.colours is None else self.colours[rows])

    def parts(self) -> Iterator["VideoResult"]:
        for start in range(0, len(self.frames), _FRAMES_PER_PART):
            frames = self.frames[start : start + _FRAMES_PER_PART]
            rows = slice(*np.searchsorted(self.poses.image_ids, (frames[0].id, frames[-1].id + 1)))
            yield replace(self.select(rows), frames=frames)


class _Document(msgspec.Struct):
    annotations: list[msgspec.Raw]
    images: list[msgspec.Raw]
    categories: Any = None
    info: Any = None


def _batches(entries: list[msgspec.Raw], kind: Any, path: Path) -> Iterator[list[Any]]:
    for start in range(0, len(entries), _BATCH):
        text = b"[" + b",".join(entries[start : start + _BATCH]) + b"]"  # type: ignore[arg-type]
        yield schema.convert(decode_json(text, path), list[kind], path)


def read_video_result(path: Path) -> VideoResult:
    """Frames have no `time` if the file has none. Its annotations are parsed a batch at a time, to save memory."""
    check_size(path, MAX_RESULT_BYTES)
    document: _Document = decode_json(path.read_bytes(), path, _Document)
    info, categories = (
        schema.to_info(document.info, path),
        schema.convert(document.categories or [], list[schema.Category], path),
    )
    skeleton = next((schema.to_skeleton(category, path) for category in categories if category.keypoints), None)
    if skeleton is None or info.image_root is not None or not document.images:
        raise InputError(f"{path}: is not a video's result; expected the <video>.json that `awapose predict` writes")
    photos = schema.to_photos(
        [image for batch in _batches(document.images, schema.Image, path) for image in batch], (), path
    )
    count, start = len(document.annotations), 0
    poses, colours = Poses.of(np.empty((count, len(skeleton), 2))), np.full((count, 3), np.nan)
    for batch in _batches(document.annotations, schema.Annotation, path):
        schema.number_ids(batch, "image_id", "id", "track_id")
        part, rows = schema.to_poses(batch, len(skeleton), path), slice(start, start := start + len(batch))
        for field in fields(Poses):
            getattr(poses, field.name)[rows] = getattr(part, field.name)
        colours[rows] = schema.convert(
            [each.colour or [np.nan] * 3 for each in batch], list[tuple[float, float, float]], path
        )
    del document
    if len(unknown := np.setdiff1d(poses.image_ids, list(photos))):
        raise InputError(f"{path}: annotations refer to image id {unknown[0]}, which `images` does not list")
    schema.check_crowding(poses.image_ids.tolist(), path)
    result = VideoResult(
        skeleton, info, [photos[i] for i in sorted(photos)], poses, colours if np.isfinite(colours).all() else None
    )
    return (
        result if (np.diff(poses.image_ids) >= 0).all() else result.select(np.argsort(poses.image_ids, kind="stable"))
    )
