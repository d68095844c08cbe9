"""COCO keypoint files that hold labels: ours, and those that Roboflow and CVAT export."""

import logging
from pathlib import Path, PurePosixPath

import msgspec
import numpy as np

from awapose_ext.errors import InputError, some
from awapose_ext.formats import coco_schema as schema
from awapose_ext.formats.files import encode_json, read_json
from awapose_ext.formats.labels import Labels
from awapose_ext.skeletons import AWA

log = logging.getLogger(__name__)


def read_labels(path: Path, category: str | None = None, *, with_boxes: bool = False) -> Labels:
    """Read the poses of every category that has keypoints, or of the one named.

    Unlabelled points are (0, 0) with visibility 0. A photo without a `species` key gets its folder's name in
    AwA-Pose, and its category's name elsewhere. `with_boxes` also keeps crowds and animals that have only a box,
    which a detector must not take for background.
    """
    document: schema.Document = schema.convert(read_json(path), schema.Document, path)
    if document.images is None:
        raise InputError(f"{path}: has no `images`; expected a COCO keypoint file of labels")
    info = schema.to_info(document.info, path)
    if info.source == "predictions":
        raise InputError(f"{path}: holds a model's predictions; expected labels")
    categories = _with_keypoints(document.categories, category, path)
    skeleton = schema.to_skeleton(categories[0], path)
    names = {None: skeleton.name} | {c.id: c.name for c in categories}
    kept = []
    for a in (a for a in document.annotations if a.category_id in names):
        if a.keypoints and not a.iscrowd:
            kept.append(msgspec.structs.replace(a, score=1))
        elif with_boxes and a.bbox:
            kept.append(msgspec.structs.replace(a, keypoints=[0] * 3 * len(skeleton), score=not a.iscrowd))
    if dropped := len(document.annotations) - len(kept):
        log.warning("%s: left out %d annotations: crowds, other categories or no keypoints", path, dropped)

    photos = schema.to_photos(document.images, kept, path)
    by_category = {a.image_id: names[a.category_id] for a in reversed(kept)}
    is_awa = skeleton.same_keypoints(AWA)
    for i, photo in photos.items():
        if not photo.species:
            folder = PurePosixPath(photo.file_name).parent.name if is_awa else ""
            photos[i] = msgspec.structs.replace(photo, species=folder or by_category.get(i, skeleton.name))

    poses = schema.to_poses(kept, len(skeleton), path)
    labelled = (poses.scores > 0) & np.isfinite(poses.keypoints).all(axis=-1)
    poses = poses.with_(
        keypoints=np.where(labelled[..., None], poses.keypoints, 0),
        scores=np.where(labelled, np.where(poses.scores == 1, 1, 2), 0),
    )
    return Labels(photos, poses, skeleton, info)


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
