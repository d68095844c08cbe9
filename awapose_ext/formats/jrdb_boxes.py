"""JRDB's person boxes: the box labels, and a detector's boxes in that format or as COCO results."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import msgspec
import numpy as np

from awapose_ext.errors import InputError, some
from awapose_ext.formats.files import read_json
from awapose_ext.formats.jrdb_layout import View, frame_id
from awapose_ext.formats.jrdb_poses import check_crowding, checked
from awapose_ext.geometry.boxes import from_xywh
from awapose_ext.poses import NO_ID, Array, rows_by_image

log = logging.getLogger(__name__)

PERSON = 1
"""The category id, in COCO and in JRDB-Pose."""

Detections = dict[int, Array]
"""By image id, (N, 5) x1, y1, x2, y2 in pixels and a score. A frame without boxes has no entry."""


class _Box(msgspec.Struct, gc=False):
    box: tuple[float, float, float, float]
    label_id: str = ""
    score: float = 1.0


class _Result(msgspec.Struct, gc=False):
    image_id: float
    bbox: tuple[float, float, float, float]
    score: float = 1.0
    category_id: float = PERSON


class _Image(msgspec.Struct, gc=False):
    id: int
    file_name: str


class _BoxFile(msgspec.Struct):
    labels: dict[str, list[_Box]]


class _DetectionFile(msgspec.Struct):
    labels: dict[str, list[_Box]] | None = None
    detections: dict[str, list[_Box]] | None = None
    annotations: list[_Result] | None = None
    images: list[_Image] | None = None


@dataclass(frozen=True, eq=False)
class BoxLabels:
    """One view's boxes, in file order.

    Attributes:
        frames: (F,) the image ids that the file lists, with boxes or without.
        image_ids: (N,) each box's frame.
        boxes: (N, 4) x1, y1, x2, y2 in pixels, as written: one may pass either edge of the image.
        numbers: (N,) the number in `label_id`, as in "pedestrian:6"; `NO_ID` where there is none.
        scores: (N,) 1 unless the file is a detector's.
    """

    frames: Array
    image_ids: Array
    boxes: Array
    numbers: Array
    scores: Array


def _frame(name: str, path: Path) -> int:
    if (image_id := frame_id(name)) is None:
        raise InputError(f"{path}: lists a frame {name[:80]!r}; expected a name like '000000.jpg'")
    return image_id


def _box_labels(by_name: dict[str, list[_Box]], path: Path) -> BoxLabels:
    frames = np.array([_frame(name, path) for name in by_name], np.int64)
    records = [record for records in by_name.values() for record in records]
    image_ids = np.repeat(frames, [len(records) for records in by_name.values()])
    check_crowding(image_ids, path, "boxes")
    people = {label: re.search(r":([0-9]{1,15})$", label) for label in {record.label_id for record in records}}
    number = {label: int(match[1]) if match else NO_ID for label, match in people.items()}
    return BoxLabels(
        frames,
        image_ids,
        from_xywh(checked(np.array([record.box for record in records]).reshape(-1, 4), "box", f"{path}: boxes")),
        np.array([number[record.label_id] for record in records], np.int64),
        np.array([record.score for record in records], np.float64),
    )


def read_boxes(path: Path) -> BoxLabels:
    return _box_labels(read_json(path, _BoxFile).labels, path)


def _by_frame(image_ids: Array, boxes: Array, scores: Array) -> Detections:
    scored = np.column_stack([boxes, scores])
    return {image_id: scored[rows] for image_id, rows in rows_by_image(image_ids).items()}


def _coco_detections(records: list[_Result], path: Path) -> Detections:
    where = f"{path}: annotations"
    image_ids = checked(np.array([record.image_id for record in records]), "image_id", where, whole=True)
    boxes = from_xywh(checked(np.array([record.bbox for record in records]).reshape(-1, 4), "bbox", where))
    scores = np.array([record.score for record in records], np.float64)
    categories = {record.category_id for record in records}
    if len(categories) > 1:
        people = np.array([record.category_id == PERSON for record in records])
        log.warning("%s: left out %d boxes whose category_id is not %d (person)", path, np.sum(~people), PERSON)
        image_ids, boxes, scores = image_ids[people], boxes[people], scores[people]
    check_crowding(image_ids, path, "boxes")
    return _by_frame(image_ids, boxes, scores)


def _by_file_name(found: Detections, images: list[_Image], path: Path, views: Sequence[View]) -> dict[View, Detections]:
    if stray := sorted(found.keys() - {image.id for image in images}):
        raise InputError(f"{path}: has boxes on image_id {some(stray)}, which its `images` does not list")
    folders: dict[str, Detections] = {}
    for image in images:
        name = PurePosixPath(image.file_name.replace("\\", "/"))
        frames = folders.setdefault("/".join(name.parent.parts[-2:]), {})
        if image.id in found:
            frames[_frame(name.name, path)] = found[image.id]
    if len(views) == 1 and list(folders) == [""]:
        return {views[0]: folders[""]}
    if missing := [view.image_folder for view in views if view.image_folder not in folders]:
        raise InputError(f"{path}: no file_name in its `images` is in {some(missing)}; detect on every sequence")
    return {view: folders[view.image_folder] for view in views}


def _read_detections(path: Path, views: Sequence[View]) -> dict[View, Detections]:
    file = read_json(path, _DetectionFile | list[_Result])
    if isinstance(file, list):
        file = _DetectionFile(annotations=file)
    if (by_name := file.detections if file.labels is None else file.labels) is not None:
        labels = _box_labels(by_name, path)
        found = _by_frame(labels.image_ids, labels.boxes, labels.scores)
    elif file.annotations is None:
        raise InputError(f"{path}: holds no boxes; expected a COCO result list, or `annotations` or `labels`")
    else:
        found = _coco_detections(file.annotations, path)
        if file.images:
            return _by_file_name(found, file.images, path, views)
    if len(views) > 1:
        raise InputError(
            f"{path}: does not say which of {len(views)} sequences each box is in; give a folder with one "
            f"<sequence>.json each, or a COCO file whose `images` have names like {views[0].file_name(1)}"
        )
    return dict.fromkeys(views, found)


def read_detections(path: Path, views: Sequence[View]) -> dict[View, Detections]:
    """A detector's boxes for each view, from a folder with one `<stem>.json` a view or from one file.

    A file is in the box-label format, under `labels` or `detections`, or holds COCO results, bare or under
    `annotations`. With `images`, their file names give the view and the frame. Without, an image id is the frame
    number + 1 and the file serves one view.
    """
    if not path.is_dir():
        return _read_detections(path, views)
    return {view: _read_detections(path / f"{view.stem}.json", [view])[view] for view in views}
