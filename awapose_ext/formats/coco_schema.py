"""The parts of a COCO keypoint file that labels and predictions share, to and from our types."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from awapose_ext.errors import InputError, naming, some
from awapose_ext.formats.files import FORMAT_VERSION_KEY, check_version, conform, decode_json, read_bytes
from awapose_ext.formats.labels import Info, Photo
from awapose_ext.formats.ledger import short_hash
from awapose_ext.geometry.boxes import from_xywh, to_xywh
from awapose_ext.limits import MAX_POSES_PER_FRAME
from awapose_ext.poses import NO_ID, Poses
from awapose_ext.skeletons import AWA, Skeleton

log = logging.getLogger(__name__)

VERSION = 1
CATEGORY_ID = 1
Id = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
Number = Annotated[float, msgspec.Meta(ge=-1e12, le=1e12)]


AnyId = Id | str
"""As in the file. `number_ids` makes it a number."""


class Image(msgspec.Struct):
    """What follows `height` is ours, but for `video_id`, which tracking data sets have."""

    id: AnyId
    file_name: str
    width: Id | None = None
    height: Id | None = None
    species: str | None = None
    video: AnyId | None = None
    video_id: AnyId | None = None
    pixel_hash: str | None = None
    bits: Literal[8, 10, 12, 14, 16] | None = None
    trained_on: bool | None = None
    time: Number | str | None = None
    lost: bool | None = None
    model_labelled: bool | None = None


class Annotation(msgspec.Struct, gc=False):
    image_id: AnyId
    keypoints: list[Number | None] | None = None
    bbox: list[Number | None] | None = None
    category_id: AnyId | None = None
    id: AnyId | None = None
    track_id: AnyId | None = None
    score: Number | None = None
    iscrowd: bool | float | None = None
    area: Number | None = None
    colour: Any = None


class Category(msgspec.Struct):
    """`left_right`, `upper_body` and `sigmas` are our additions, so that a file holds its whole skeleton."""

    id: AnyId = CATEGORY_ID
    name: str | None = None
    keypoints: tuple[str, ...] | None = None
    skeleton: list[tuple[int, int]] | None = None
    left_right: tuple[tuple[str, str], ...] | None = None
    upper_body: tuple[str, ...] | None = None
    sigmas: tuple[Number, ...] | None = None


class Document(msgspec.Struct):
    annotations: list[Annotation]
    images: list[Image] | None = None
    categories: list[Category] | None = None
    info: Any = None


class _TextId(int):
    """The number that stands for a text id, in every file alike. Messages show the text."""

    text: str

    def __str__(self) -> str:
        return self.text


@lru_cache(1 << 10)
def _numbered(text: str) -> int:
    if re.fullmatch(r"-?[0-9]{1,18}", text):
        return int(text)
    number = _TextId(int(short_hash(text.encode(errors="replace"))[:15], 16))
    number.text = repr(text)
    return number


def number_ids(entries: Sequence[Any], *keys: str) -> None:
    """Replace these ids of each entry by numbers, where they are text."""
    for key in keys:
        if str in set(map(type, map(attrgetter(key), entries))):
            for entry in entries:
                if isinstance(value := getattr(entry, key), str):
                    setattr(entry, key, _numbered(value))


def convert(value: object, schema: Any, path: Path) -> Any:
    return conform(value, schema, path, "a COCO keypoint file")


def read_content(path: Path) -> object:
    """For `to_document`. A sound file is parsed straight into the schema, which takes half the time."""
    data = read_bytes(path)
    try:
        return msgspec.json.decode(data, type=Document | list[Annotation], strict=False)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return decode_json(data, path, nan_is_null=True)


def to_document(content: object, path: Path) -> Document:
    """A parsed COCO file or result list, with numbers for ids."""
    if isinstance(content, list):
        document = Document(convert(content, list[Annotation], path))
    else:
        document = convert(content, Document, path)
    number_ids(document.annotations, "image_id", "category_id", "id", "track_id")
    number_ids(document.categories or (), "id")
    return document


def to_info(info: object, path: Path) -> Info:
    if not isinstance(info, dict) or FORMAT_VERSION_KEY not in info:
        return Info()
    check_version(info[FORMAT_VERSION_KEY], VERSION, path)
    return convert(info, Info, path)


def from_info(info: Info) -> dict[str, object]:
    known = {key: value for key, value in msgspec.structs.asdict(info).items() if value is not None}
    return {FORMAT_VERSION_KEY: VERSION, **known}


def _photo(image: Image) -> Photo:
    video = ("" if image.video is None else str(image.video)) or (
        "" if image.video_id is None else f"video {image.video_id}"
    )
    name, width, height = image.file_name.replace("\\", "/"), max(image.width or 0, 0), max(image.height or 0, 0)
    time = None if isinstance(image.time, str) else image.time  # others use the key for a date
    ours = image.species or "", video, image.pixel_hash or "", image.bits or 0, bool(image.trained_on)
    return Photo(int(image.id), name, width, height, *ours, time, bool(image.lost), bool(image.model_labelled))


def to_photos(images: Sequence[Image], annotations: Sequence[Any], path: Path) -> dict[int, Photo]:
    number_ids(images, "id")
    if repeated := [i for i, count in Counter(image.id for image in images).items() if count > 1]:
        raise InputError(f"{path}: several images have the id {some(repeated)}; give each its own")
    photos = {int(image.id): _photo(image) for image in images}
    if unknown := sorted({annotation.image_id for annotation in annotations} - set(photos)):
        raise InputError(f"{path}: annotations refer to image id {some(unknown)}, which `images` does not list")
    return photos


def to_skeleton(category: Category, path: Path) -> Skeleton:
    names = category.keypoints or ()
    if category.left_right is None and names == AWA.keypoints:
        return AWA
    links = category.skeleton or []
    first = 0 if any(0 in link for link in links) else 1  # COCO counts from 1, but not every exporter does
    name_of = dict(enumerate(names, first))
    edges = tuple((name_of[a], name_of[b]) for a, b in links if a in name_of and b in name_of)
    if len(edges) < len(links):
        log.warning("%s: left out %d skeleton edges that join no keypoints", path, len(links) - len(edges))
    relations = category.left_right or (), edges, category.upper_body or (), category.sigmas or ()
    with naming(path):
        return Skeleton("animal" if category.name is None else category.name, names, *relations)


def from_skeleton(skeleton: Skeleton) -> Category:
    links = [(a + 1, b + 1) for a, b in skeleton.edge_indices]
    return Category(
        CATEGORY_ID, skeleton.name, skeleton.keypoints, links, skeleton.flip_pairs, skeleton.upper_body, skeleton.sigmas
    )


def check_crowding(image_ids: Sequence[Any], path: Path) -> None:
    for image_id, count in Counter(image_ids).most_common(1):
        if count > MAX_POSES_PER_FRAME:
            raise InputError(f"{path}: image id {image_id} has {count:,} poses; the limit is {MAX_POSES_PER_FRAME:,}")


def to_poses(annotations: Sequence[Annotation], keypoint_count: int, path: Path) -> Poses:
    """A null coordinate and an absent box become NaN."""
    check_crowding([annotation.image_id for annotation in annotations], path)
    for annotation in annotations:
        if (count := len(annotation.keypoints or ())) != 3 * keypoint_count:
            raise InputError(
                f"{path}: an annotation of image id {annotation.image_id} has {count} numbers in `keypoints`; "
                f"expected {3 * keypoint_count}, three for each of {keypoint_count} keypoints"
            )
        if annotation.bbox and len(annotation.bbox) != 4:
            raise InputError(
                f"{path}: an annotation of image id {annotation.image_id} has {len(annotation.bbox)} numbers in "
                "`bbox`; expected x, y, width and height"
            )
    numbers = chain.from_iterable(annotation.keypoints or () for annotation in annotations)
    triples = np.fromiter(numbers, np.float64, 3 * keypoint_count * len(annotations)).reshape(-1, keypoint_count, 3)
    return Poses.of(
        triples[..., :2],
        np.nan_to_num(triples[..., 2]),
        boxes=from_xywh(np.array([a.bbox or [np.nan] * 4 for a in annotations], np.float64).reshape(-1, 4)),
        pose_scores=[1 if a.score is None else a.score for a in annotations],
        image_ids=[a.image_id for a in annotations],
        ids=[NO_ID if a.id is None else a.id for a in annotations],
        track_ids=[NO_ID if a.track_id is None else a.track_id for a in annotations],
    )


def from_poses(poses: Poses, *, predicted: bool, digits: int | None = None) -> list[dict[str, Any]]:
    """COCO annotations. An unknown box or track id is left out. `digits` rounds every number."""
    triples = np.concatenate([poses.keypoints, poses.scores[..., None]], axis=-1)
    columns = [triples.reshape(len(poses), 3 * triples.shape[1]), to_xywh(poses.boxes), poses.pose_scores]
    columns[1] = columns[1].round(9)  # a width comes from a subtraction
    numbers, boxes, scores = ((column if digits is None else column.round(digits)).tolist() for column in columns)
    counts, has_box = (poses.scores > 0).sum(axis=1).tolist(), np.isfinite(poses.boxes).all(axis=1)
    annotations = []
    for row, (own_id, image_id) in enumerate(zip(poses.ids.tolist(), poses.image_ids.tolist(), strict=True)):
        entry = dict(id=own_id, image_id=image_id, category_id=CATEGORY_ID, iscrowd=0)
        entry.update(keypoints=numbers[row], num_keypoints=counts[row])
        if predicted:
            entry["score"] = scores[row]
        else:
            numbers[row][2::3] = map(int, numbers[row][2::3])
            entry["iscrowd"] = int(scores[row] == 0)
        if has_box[row]:
            entry.update(bbox=boxes[row], area=round(boxes[row][2] * boxes[row][3], 2))
        if poses.track_ids[row] != NO_ID:
            entry["track_id"] = int(poses.track_ids[row])
        annotations.append(entry)
    return annotations
