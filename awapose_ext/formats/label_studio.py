"""Label Studio's JSON export: tasks, whose points and rectangles are in per cent of the photo.

sleap-io reads only the tasks that it wrote itself, which name their photo in `meta`.
"""

import cmath
import logging
import math
import re
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import msgspec

from awapose_ext.errors import InputError
from awapose_ext.formats.coco_schema import Number
from awapose_ext.formats.files import conform
from awapose_ext.formats.images import IMAGE_SUFFIXES
from awapose_ext.formats.labels import LabelFile, Photo
from awapose_ext.formats.shapes import Animal, Point, Rectangle, group_shapes, to_labels
from awapose_ext.formats.video_frames import FrameSources

log = logging.getLogger(__name__)

_KIND = "Label Studio's JSON export (JSON-MIN and CSV lose which animal a point is on)"


class _Value(msgspec.Struct):
    x: Number | None = None
    y: Number | None = None
    width: Number | None = None
    height: Number | None = None
    rotation: Number | None = None
    keypointlabels: list[str] | None = None
    rectanglelabels: list[str] | None = None
    labels: list[str] | None = None


class _Result(msgspec.Struct):
    type: str
    id: str | int | None = None
    parent: str | int | None = msgspec.field(default=None, name="parentID")
    from_id: str | int | None = None
    to_id: str | int | None = None
    original_width: int | None = None
    original_height: int | None = None
    value: _Value | None = None


class _Annotation(msgspec.Struct):
    result: list[_Result]
    was_cancelled: bool | None = None
    ground_truth: bool | None = None
    updated_at: str | None = None


class _Video(msgspec.Struct):
    filename: str | list[str]
    frame_idx: int


class _Meta(msgspec.Struct):
    video: _Video | None = None


class _Task(msgspec.Struct):
    data: dict[str, Any]
    annotations: list[_Annotation] | None = None
    meta: _Meta | None = None


def _photo_name(task: _Task) -> str | None:
    """From an upload's or a storage's address. Nothing is fetched."""
    for address in (value for value in task.data.values() if isinstance(value, str)):
        try:
            parts = urlsplit(address)
        except ValueError:
            continue
        name = parse_qs(parts.query).get("d", [unquote(parts.path)])[0].replace("\\", "/")
        if Path(name).suffix.lower() in IMAGE_SUFFIXES:
            return re.sub(r"^/data/upload/(\d+/)?", "", name)
    return None


def _animals(results: list[_Result], where: str) -> tuple[list[Animal], tuple[int, int]]:
    """And the photo's width and height."""
    names = {r.id: r.value.labels for r in results if r.value and r.value.labels}  # from a separate Labels tag
    boxed = {r.id for r in results if r.type.startswith("rectangle")} - {None}
    links = [(r.from_id, r.to_id) for r in results if r.type == "relation"]
    owner = {a: b for link in links for a, b in (link, link[::-1]) if b in boxed}
    points, rectangles, size = [], [], (0, 0)
    for result in (r for r in results if r.type.startswith(("keypoint", "rectangle"))):
        value = result.value
        if value is None or value.x is None or value.y is None:
            continue
        if not (result.original_width and result.original_height):
            raise InputError(f"{where}: a region lacks `original_width` or `original_height`")
        size = result.original_width, result.original_height
        across, down = size[0] / 100, size[1] / 100
        place = complex(value.x * across, value.y * down)
        name = (value.keypointlabels or value.rectanglelabels or names.get(result.id) or [""])[0]
        if result.type.startswith("keypoint"):
            if not name:
                raise InputError(f"{where}: a point has no label; give each its keypoint's name")
            points.append(Point(name, place.real, place.imag, 2, result.parent or owner.get(result.id)))
        elif value.width and value.height and (value.width, value.height) != size:  # sleap-io's only groups points
            turn, sides = cmath.rect(1, math.radians(value.rotation or 0)), (value.width * across, value.height * down)
            corners = [place + complex(x, y) * turn for x in (0, sides[0]) for y in (0, sides[1])]
            rectangles.append(Rectangle.around(name, [(c.real, c.imag) for c in corners], result.id))
    return group_shapes(points, rectangles, where), size


def read_label_studio(content: object, path: Path, images: Path | None) -> LabelFile:
    """Of a task's annotations it takes the ground truth, or else the latest. A model's predictions are not read."""
    tasks: list[_Task] = conform(content, list[_Task], path, _KIND)
    drawn, sources, rivals = [], FrameSources(path, images), 0
    for i, task in enumerate(tasks, 1):
        if name := _photo_name(task):
            photo = Photo(i, name)
        elif task.meta and task.meta.video:
            photo = sources.photo(i, task.meta.video.filename, task.meta.video.frame_idx)
        else:
            raise InputError(f"{path}: task {i} names no photo in its `data`")
        done = [
            annotation for annotation in task.annotations or () if annotation.result and not annotation.was_cancelled
        ]
        chosen = max(done, key=lambda each: (bool(each.ground_truth), each.updated_at or ""), default=None)
        rivals += len(done[1:])
        animals, (width, height) = _animals(chosen.result if chosen else [], f"{path}: {photo.file_name}")
        drawn.append((photo.with_(width=max(width, 0), height=max(height, 0)), animals))
    if rivals:
        log.warning("%s: left out %d annotations of tasks that have a later one, or a ground truth", path, rivals)
    return LabelFile(path, to_labels(drawn, path), frames=sources.frames)
