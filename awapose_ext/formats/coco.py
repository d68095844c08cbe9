"""COCO keypoint files that hold labels: ours, and those that Roboflow and CVAT export."""

import logging
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from awapose_ext.errors import InputError, some
from awapose_ext.formats import coco_schema as schema
from awapose_ext.formats.files import encode_json
from awapose_ext.formats.labels import Labels, as_labelled
from awapose_ext.poses import Poses
from awapose_ext.skeletons import AWA

log = logging.getLogger(__name__)


def read_labels(path: Path, category: str | None = None, *, with_boxes: bool = False) -> Labels:
    """Read the poses of every category that has keypoints, or of the one named.

    Unlabelled points are (0, 0) with visibility 0. A photo without a `species` key gets its folder's name in
    AwA-Pose, and its category's name elsewhere. `with_boxes` also keeps crowds and animals that have only a box,
    which a detector must not take for background.
    """
    return parse_labels(schema.read_content(path), path, category, with_boxes=with_boxes).labels


class Parsed(NamedTuple):
    """Row by row with the labels: their annotations, and their poses with any points that a crowd has."""

    labels: Labels
    annotations: list[schema.Annotation]
    with_crowd_points: Poses
    categories: dict[object, str]


def parse_labels(content: object, path: Path, category: str | None = None, *, with_boxes: bool = False) -> Parsed:
    """`read_labels` for parsed JSON."""
    document = schema.to_document(content, path)
    if document.images is None:
        raise InputError(f"{path}: has no `images`; expected a COCO keypoint file of labels")
    info = schema.to_info(document.info, path)
    if info.source == "predictions":
        raise InputError(f"{path}: holds a model's predictions; expected labels")
    categories = _with_keypoints(document.categories or [], category, path)
    skeleton = schema.to_skeleton(categories[0], path)
    names: dict[object, str] = {None: skeleton.name} | {c.id: c.name or skeleton.name for c in categories}
    _check_declared(document, names, path)
    kept = []
    for a in (a for a in document.annotations if a.category_id in names):
        a.score = not a.iscrowd
        if a.keypoints and not a.iscrowd:
            kept.append(a)
        elif with_boxes and a.bbox:
            if len(a.keypoints or ()) != 3 * len(skeleton):
                a.keypoints = [None] * (3 * len(skeleton))
            kept.append(a)
    if dropped := len(document.annotations) - len(kept):
        log.warning("%s: left out %d annotations: crowds, other categories or no keypoints", path, dropped)

    photos = schema.to_photos(document.images, kept, path)
    by_category = {a.image_id: names[a.category_id] for a in reversed(kept)}
    is_awa = skeleton.same_keypoints(AWA)
    for i, photo in photos.items():
        if not photo.species:
            folder = PurePosixPath(photo.file_name).parent.name if is_awa else ""
            photos[i] = photo.with_(species=folder or by_category.get(i, skeleton.name))

    poses = as_labelled(schema.to_poses(kept, len(skeleton), path))
    animals = (
        poses if poses.pose_scores.all() else as_labelled(poses.with_(scores=poses.scores * poses.pose_scores[:, None]))
    )
    return Parsed(Labels(photos, animals, skeleton, info), kept, poses, names)


def _check_declared(document: schema.Document, chosen: Collection[object], path: Path) -> None:
    used = {a.category_id for a in document.annotations if a.keypoints}
    declared = {c.id: c for c in document.categories or ()}
    listed = some(f"{i} ({c.name})" for i, c in declared.items() if c.keypoints)
    if unknown := sorted(map(str, used - {None, *declared})):
        raise InputError(
            f"{path}: annotations have the category id {some(unknown)}, which `categories` does not declare; "
            f"it has keypoints for {listed}"
        )
    if used and not used & set(chosen) and not any(declared[i].keypoints for i in used if i is not None):
        raise InputError(
            f"{path}: annotations have the category id {some(sorted(map(str, used)))}, which names no keypoints; "
            f"{listed} does"
        )


def _with_keypoints(categories: list[schema.Category], name: str | None, path: Path) -> list[schema.Category]:
    candidates = [category for category in categories if category.keypoints]
    if not candidates:
        raise InputError(f"{path}: no category names any keypoints; export the labels as COCO keypoints")
    names = some(repr(category.name) for category in candidates)
    chosen = [category for category in candidates if name in (None, category.name)]
    if not chosen:
        raise InputError(f"{path}: has no category {name!r} with keypoints; it has {names}")
    if len({category.keypoints for category in chosen}) > 1:
        raise InputError(
            f"{path}: categories {names} have different keypoints; choose one with `awapose prepare custom --category`"
        )
    return chosen


def encode_labels(labels: Labels) -> bytes:
    """Labels as a COCO file with one category. Coordinates keep six decimals."""
    document = dict(
        info=schema.from_info(labels.info),
        images=list(labels.photos.values()),
        annotations=schema.from_poses(labels.poses, predicted=False, digits=6),
        categories=[schema.from_skeleton(labels.skeleton)],
    )
    return encode_json(document)
