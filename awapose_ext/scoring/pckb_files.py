"""PCKB of a predictions file against a labels file: which prediction belongs to which labelled animal."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from awapose_ext.errors import InputError, some
from awapose_ext.formats.coco import read_labels
from awapose_ext.formats.labels import Labels, Photo
from awapose_ext.formats.photo_names import same_photos
from awapose_ext.formats.poses_file import Predictions, read_predictions
from awapose_ext.geometry.boxes import around
from awapose_ext.geometry.cylinder import iou
from awapose_ext.poses import NO_ID, Array, Poses, rows_by_image
from awapose_ext.scoring.pckb import PointErrors, point_errors, summarise
from awapose_ext.skeletons import Skeleton
from awapose_ext.skeletons.skeleton import name_key

log = logging.getLogger(__name__)

MATCHING = {
    "by_photo": "matched as the only prediction on a one-animal photo",
    "by_id": "matched by annotation id",
    "by_overlap": "matched by box overlap, then by score",
    "without_prediction": "without a prediction, so that all of their points are wrong",
}
"""What each count of labelled animals in `Evaluation.matching` means."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Labels and predictions, row by row.

    Attributes:
        predicted: One pose for each label, in the labels' keypoint order: NaN with confidence 0 where there is none.
        matching: Labelled animals by `MATCHING` key, and the number of `unused_predictions`.
    """

    labels: Labels
    predicted: Poses
    errors: PointErrors
    matching: dict[str, int]

    def summary(self) -> dict[str, Any]:
        """What `awapose evaluate awa --json` prints."""
        tables = summarise(self.errors, self.labels.skeleton, self.labels.species)
        return {**tables, "matching": self.matching, "synthetic": self.labels.info.synthetic}


def evaluate_files(labels_path: Path, predictions_path: Path) -> Evaluation:
    labels, predictions = read_labels(labels_path), read_predictions(predictions_path)
    if not labels.poses.scores.any():
        raise InputError(f"{labels_path}: has no labelled keypoints to score against")
    try:
        predicted, matching = match(labels, predictions)
    except InputError as error:
        raise InputError(f"{predictions_path}: {error}") from None
    try:
        return Evaluation(labels, predicted, point_errors(labels.poses, predicted.keypoints), matching)
    except InputError as error:
        raise InputError(f"{labels_path}: {error}") from None


def match(labels: Labels, predictions: Predictions) -> tuple[Poses, dict[str, int]]:
    """`Evaluation.predicted` and `Evaluation.matching`. The labels' keypoints play no part in the choice."""
    truth, poses = labels.poses, _in_order(predictions, labels.skeleton)
    if predictions.photos is None:
        same = {i: i for i in labels.photos}
    else:
        same = _same_photos(labels.photos, predictions.photos)
    wanted, offered = rows_by_image(truth.image_ids), rows_by_image(poses.image_ids)
    groups = [(rows, offered[same[i]]) for i, rows in wanted.items() if same.get(i) in offered]
    if len(poses) and not set(same.values()) & set(offered):
        key = "image id" if predictions.photos is None else "file name"
        raise InputError(f"no prediction has the {key} of a labelled photo; were they made for other labels?")
    use_ids = predictions.info.label_ids
    if use_ids is None:  # ids that are only a numbering would soon name an animal on some other photo
        use_ids = all(np.isin(poses.ids[b], [NO_ID, *truth.ids[a]]).all() for a, b in groups if len(a) > 1)

    chosen = np.full(len(truth), len(poses))
    counts: Counter[str] = Counter()
    for rows, candidates in groups:
        if len(rows) == len(candidates) == 1:
            pairs = [(0, 0, "by_photo")]
        else:
            pairs = _assign(truth[rows], poses[candidates], use_ids)
        for row, candidate, rule in pairs:
            chosen[rows[row]] = candidates[candidate]
            counts[rule] += 1
    matched = counts.total()
    counts["without_prediction"] = int(np.sum((chosen == len(poses)) & labels.posed))
    nothing = Poses.of(np.full((1, len(labels.skeleton), 2), np.nan), 0, pose_scores=0)
    predicted = Poses.concatenate([poses, nothing])[chosen].with_(image_ids=truth.image_ids, ids=truth.ids)
    return predicted, {**{rule: counts[rule] for rule in MATCHING}, "unused_predictions": len(poses) - matched}


def _assign(truth: Poses, poses: Poses, use_ids: bool) -> list[tuple[int, int, str]]:
    """Pair one photo's labels and predictions greedily: equal ids first, then larger overlaps, then higher scores."""
    several = len(truth) > 1
    boxes = np.where(np.isnan(poses.boxes), around(poses.keypoints), poses.boxes) if several else poses.boxes
    overlap = iou(truth.boxes[:, None], boxes, None)
    named = (poses.ids != NO_ID) & use_ids & several
    same_id = named & (truth.ids[:, None] == poses.ids)
    rows, columns = np.nonzero(same_id | (~named & ((overlap > 0) | (not several))))
    order = np.lexsort((-poses.pose_scores[columns], -overlap[rows, columns], ~same_id[rows, columns]))
    pairs, done, used = [], set(), set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in done and column not in used:
            pairs.append((row, column, "by_id" if same_id[row, column] else "by_overlap"))
            done.add(row)
            used.add(column)
    return pairs


def _in_order(predictions: Predictions, skeleton: Skeleton) -> Poses:
    """The predicted poses with the labels' keypoints, picked by name where the file has names."""
    poses, own = predictions.poses, predictions.skeleton
    if own is not None and not own.same_keypoints(skeleton):
        index = {name_key(name): i for i, name in enumerate(own.keypoints)}
        if absent := [repr(name) for name in skeleton.keypoints if name_key(name) not in index]:
            raise InputError(f"lacks the labels' keypoints {some(absent)}; it is for skeleton {own.name!r}")
        order: Array = np.array([index[name_key(name)] for name in skeleton.keypoints])
        return poses.with_(keypoints=poses.keypoints[:, order], scores=poses.scores[:, order])
    if not len(poses):
        return Poses.empty(len(skeleton))
    if (count := poses.keypoints.shape[1]) != len(skeleton):
        raise InputError(f"has {count} keypoints in each pose, and the labels have {len(skeleton)}")
    return poses


def _same_photos(labelled: Mapping[int, Photo], predicted: Mapping[int, Photo]) -> dict[int, int]:
    same = same_photos(labelled, predicted)
    sizes = {i: [(photo.width, photo.height) for photo in (labelled[i], predicted[j])] for i, j in same.items()}
    if differing := [labelled[i].file_name for i, (a, b) in sizes.items() if a != b and all(a + b)]:
        log.warning(
            "%d photos have another size in the predictions than in the labels, so their coordinates may not be "
            "comparable (resized, or turned by an EXIF tag): %s",
            len(differing),
            some(differing),
        )
    return same
