"""Predictions: `poses.json`, a COCO keypoint file whose third numbers are confidences, and COCO result lists."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import msgspec
import numpy as np

from awapose_ext.errors import InputError
from awapose_ext.formats import coco_schema as schema
from awapose_ext.formats.files import encode_json, replacing
from awapose_ext.formats.labels import Info, Photo
from awapose_ext.poses import Poses
from awapose_ext.skeletons import Skeleton


@dataclass(frozen=True, eq=False)
class Predictions:
    """A result list has neither photos nor a skeleton: its image ids and keypoint order are the labels'."""

    poses: Poses
    photos: dict[int, Photo] | None
    skeleton: Skeleton | None
    info: Info
    category_ids: Sequence[object] = ()


def read_predictions(path: Path) -> Predictions:
    document = schema.to_document(schema.read_content(path), path)
    annotations = document.annotations
    skeleton = next((schema.to_skeleton(c, path) for c in document.categories or () if c.keypoints), None)
    if annotations and not annotations[0].keypoints:
        raise InputError(f"{path}: its first prediction has no `keypoints`; expected poses, not only boxes")
    count = len(skeleton) if skeleton else max([1, *(len(a.keypoints or ()) // 3 for a in annotations[:1])])
    photos = None if document.images is None else schema.to_photos(document.images, annotations, path)
    poses, info = schema.to_poses(annotations, count, path), schema.to_info(document.info, path)
    return Predictions(poses, photos, skeleton, info, [a.category_id for a in annotations])


class PosesWriter:
    """What `writing_poses` yields."""

    def __init__(self, annotations: IO[bytes], photos: IO[bytes], keep_ids: bool, digits: int | None) -> None:
        self._annotations, self._photos, self._keep_ids, self._digits = annotations, photos, keep_ids, digits
        self.photo_count = self.pose_count = 0

    def add(self, photo: Photo, poses: Poses) -> None:
        """Add a photo or frame, once, with its poses (perhaps none). They take the photo's id as their image id."""
        self.extend([photo], poses.with_(image_ids=photo.id))

    def extend(self, photos: Sequence[Photo], poses: Poses, extras: Mapping[str, Sequence[object]] = {}) -> None:
        """The same for several. `extras` has, by key, a value for each pose's annotation, or None."""
        ids = poses.ids if self._keep_ids else self.pose_count + 1 + np.arange(len(poses))
        entries = schema.from_poses(poses.with_(ids=ids), predicted=True, digits=self._digits)
        for key, values in extras.items():
            for entry, value in zip(entries, values, strict=True):
                if value is not None:
                    entry[key] = value
        for file, count, new in (
            (self._photos, self.photo_count, photos),
            (self._annotations, self.pose_count, entries),
        ):
            file.write(b",\n" * bool(count and new) + b",\n".join(map(encode_json, new)))
        self.photo_count += len(photos)
        self.pose_count += len(poses)


@contextmanager
def writing_poses(
    path: Path,
    skeleton: Skeleton,
    info: Info | None = None,
    *,
    label_ids: bool = False,
    keep_ids: bool = False,
    digits: int | None = None,
) -> Iterator[PosesWriter]:
    """Write a poses.json photo by photo, in constant memory. It appears only if the block ends without an error.

    Args:
        label_ids: Keep `poses.ids`, and declare that they are the ids of the labels that were predicted.
        keep_ids: Keep them without that. Otherwise annotations are numbered from 1.
        digits: Round numbers to this many decimals. By default they are exact.
    """
    info = msgspec.structs.replace(info or Info(), source="predictions", label_ids=label_ids)
    head = encode_json(dict(info=schema.from_info(info), categories=[schema.from_skeleton(skeleton)]))
    with replacing(path) as draft, draft.open("wb") as file, tempfile.TemporaryFile(dir=path.parent) as photos:
        file.write(head.removesuffix(b"}") + b',\n"annotations":[\n')
        yield PosesWriter(file, photos, label_ids or keep_ids, digits)
        file.write(b'],\n"images":[\n')
        photos.seek(0)
        shutil.copyfileobj(photos, file)
        file.write(b"]}\n")
