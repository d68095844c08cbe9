"""The boxes of any COCO file that names its images: labels, a detector's results, or a poses.json."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from awapose_ext.errors import InputError
from awapose_ext.formats import coco_schema as schema
from awapose_ext.formats.files import read_json
from awapose_ext.formats.labels import Info, Photo
from awapose_ext.geometry.boxes import from_xywh, has_area
from awapose_ext.poses import Array, rows_by_image


class _Annotation(msgspec.Struct):
    image_id: schema.AnyId
    bbox: list[schema.Number] | None = None
    score: schema.Number | None = None
    iscrowd: bool | float | None = None


class _Document(msgspec.Struct):
    annotations: list[_Annotation]
    images: list[schema.Image]
    info: object = None


@dataclass(frozen=True, eq=False)
class CocoBoxes:
    """`boxes` has, by image id, (N, 4) x1, y1, x2, y2 in pixels, or (N, 5) with a detector's scores."""

    photos: dict[int, Photo]
    boxes: dict[int, Array]
    info: Info
    left_out: int
    """Crowds, and annotations without a box."""


def read_coco_boxes(path: Path) -> CocoBoxes:
    content = read_json(path, nan_is_null=True)
    if isinstance(content, list) or (isinstance(content, dict) and "images" not in content):
        raise InputError(f"{path}: has no `images`, so it does not say which file each box is in; add that list")
    document: _Document = schema.convert(content, _Document, path)
    schema.number_ids(document.annotations, "image_id")
    info, photos = schema.to_info(document.info, path), schema.to_photos(document.images, document.annotations, path)
    boxed = [a for a in document.annotations if a.bbox and not a.iscrowd]
    if odd := [a for a in boxed if len(a.bbox or ()) != 4]:
        raise InputError(f"{path}: a `bbox` of image id {odd[0].image_id} is not x, y, width and height")
    boxes = from_xywh(np.array([a.bbox for a in boxed], np.float64).reshape(-1, 4))
    image_ids, usable = np.array([a.image_id for a in boxed], np.int64), has_area(boxes)
    if not usable.any():
        raise InputError(f"{path}: none of its annotations has a `bbox` with an area")
    if boxes[usable].max() <= 2:
        raise InputError(f"{path}: its boxes are tiny; expected pixels, not fractions of the image")
    if info.source != "predictions" and all(a.score is not None for a in boxed):  # a pose's score is not its box's
        boxes = np.column_stack([boxes, np.array([a.score for a in boxed], np.float64)])
    boxes = boxes[usable]
    schema.check_crowding(image_ids[usable].tolist(), path)
    by_image = {i: boxes[rows] for i, rows in rows_by_image(image_ids[usable]).items()}
    return CocoBoxes(photos, by_image, info, len(document.annotations) - len(boxes))
