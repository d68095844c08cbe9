"""LabelMe's files, one for each photo: points and rectangles, which a `group_id` joins into animals."""

import base64
import binascii
import logging
from collections.abc import Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from awapose_ext.errors import InputError
from awapose_ext.formats.coco_schema import Number
from awapose_ext.formats.files import conform
from awapose_ext.formats.images import read_image
from awapose_ext.formats.labels import Info, LabelFile, Photo
from awapose_ext.formats.shapes import Point, Rectangle, group_shapes, to_labels
from awapose_ext.poses import Array

log = logging.getLogger(__name__)


class _Shape(msgspec.Struct):
    label: str
    points: list[tuple[Number | None, Number | None]]
    shape_type: str | None = None
    group_id: int | str | None = None
    flags: dict[str, bool] | None = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str
    image_data: str | None = None
    image_width: int | None = None
    image_height: int | None = None


def _embedded(data: str, path: Path) -> Array:
    try:
        return read_image(path, data=base64.b64decode(data))
    except binascii.Error:
        raise InputError(f"{path}: its `imageData` is damaged") from None


def read_labelme(contents: Mapping[Path, object]) -> LabelFile:
    """The parsed files of one folder, as one. A photo that is not on disk is taken from its file's `imageData`."""
    drawn, frames, others, first = [], {}, 0, next(iter(contents))
    for i, (path, content) in enumerate(contents.items(), 1):
        file: _File = conform(content, _File, path, "a LabelMe file")
        shapes: list[Any] = [shape for shape in file.shapes if shape.points and None not in chain(*shape.points)]
        points = [
            Point(s.label, s.points[0][0], s.points[0][1], 1 if (s.flags or {}).get("occluded") else 2, s.group_id)
            for s in shapes
            if s.shape_type == "point"
        ]
        boxes = [Rectangle.around(s.label, s.points, s.group_id) for s in shapes if s.shape_type == "rectangle"]
        others += len(file.shapes) - len(points) - len(boxes)
        photo = Photo(
            i, file.image_path.replace("\\", "/"), max(file.image_width or 0, 0), max(file.image_height or 0, 0)
        )
        drawn.append((photo, group_shapes(points, boxes, str(path))))
        if file.image_data:
            frames[i] = partial(_embedded, file.image_data, path)
    if others:
        log.warning(
            "%s: left out %d shapes that are neither points nor rectangles, or have no place", first.parent, others
        )
    labels = to_labels(drawn, first.parent, info=Info("labelme", pixels="upright"))
    return LabelFile(first, labels, first.parent.resolve().name, frames)
