"""Which prediction belongs to which labelled animal."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from awapose_ext.errors import InputError, some
from awapose_ext.formats.labels import Labels, Photo
from awapose_ext.formats.photo_names import same_photos
from awapose_ext.formats.poses_file import Predictions
from awapose_ext.geometry.boxes import around
from awapose_ext.geometry.cylinder import iou
from awapose_ext.poses import NO_ID, Array, Poses
from awapose_ext.scoring.pairs import find_pairs, greedy
from awapose_ext.skeletons import Skeleton
from awapose_ext.skeletons.skeleton import name_key

log = logging.getLogger(__name__)

MATCHING = {
    "by_photo": "matched as the only prediction on a one-animal photo",
    "by_id": "matched by annotation id",
    "by_overlap": "matched by box overlap, then by score",
    "without_prediction": "without a prediction, so that all of their points are wrong",
}
"""What each count of labelled animals in the result of `match` means."""


def on_labels(labels: Labels, predictions: Predictions) -> tuple[Poses, Array, list[str]]:
    """The predictions on labelled photos, with those photos' ids and the labels' keypoints.

    Also their rows in the file, and the names of the labelled photos that the model was trained on.
    """
    poses, photos = in_order(predictions, labels.skeleton), predictions.photos
    same = {i: i for i in labels.photos} if photos is None else _same_photos(labels.photos, photos)
    back = {predicted: labelled for labelled, predicted in same.items()}
    image_ids = [back.get(i) for i in poses.image_ids.tolist()]
    rows = np.array([row for row, i in enumerate(image_ids) if i is not None], np.int64)
    if len(poses) and not len(rows):
        key = "image id" if photos is None else "file name"
        raise InputError(f"no prediction has the {key} of a labelled photo; were they made for other labels?")
    trained_on = [labels.photos[i].file_name for i, j in same.items() if photos and photos[j].trained_on]
    return poses[rows].with_(image_ids=[i for i in image_ids if i is not None]), rows, trained_on


def match(
    truth: Poses, poses: Poses, use_ids: bool | None, *, must_overlap: bool = False
) -> tuple[Poses, dict[str, int]]:
    """One pose for each label, NaN with confidence 0 where there is none, and the counts by `MATCHING` key.

    Pairs are taken greedily: equal ids first, then larger overlaps, then higher scores. The labels' keypoints play no
    part. On a photo of one animal any prediction will do, unless it `must_overlap` and has a box elsewhere.
    """
    order = np.argsort(poses.image_ids, kind="stable")
    _, photo, animals = np.unique(truth.image_ids, return_inverse=True, return_counts=True)
    alone, hulls = animals[photo] == 1, np.where(np.isnan(poses.boxes), around(poses.keypoints), poses.boxes)

    def overlap(g: Array, p: Array) -> Array:
        return iou(truth.boxes[g], np.where(alone[g, None], poses.boxes[p], hulls[p]), None)

    def is_near(g: Array, p: Array) -> Array:
        return alone[g] | (truth.ids[g] == poses.ids[order[p]]) | (overlap(g, order[p]) > 0)

    g, p = find_pairs(truth.image_ids, poses.image_ids[order], is_near)
    p = order[p]
    named = (poses.ids != NO_ID) & np.isin(poses.image_ids, truth.image_ids[~alone])
    same_id = named[p] & (truth.ids[g] == poses.ids[p])
    if use_ids is None:  # ids that are only a numbering would soon name an animal on some other photo
        use_ids = len(np.unique(p[same_id])) == named.sum()
    same_id, overlaps = same_id & use_ids, overlap(g, p)
    boxless = np.isnan(poses.boxes[p, 0])
    possible = same_id | (~(named[p] & use_ids) & ((overlaps > 0) | (alone[g] & (boxless | (not must_overlap)))))
    ranked = np.flatnonzero(possible)
    ranked = ranked[np.lexsort([key[ranked] for key in (-poses.pose_scores[p], -overlaps, ~same_id)])]
    taken = ranked[greedy(g[ranked], p[ranked])]

    chosen = np.full(len(truth), len(poses))
    chosen[g[taken]] = p[taken]
    only = int((alone & (np.bincount(g, minlength=len(truth)) == 1))[g[taken]].sum())
    by_id, missed = int(same_id[taken].sum()), int(np.sum((chosen == len(poses)) & truth.scores.any(axis=1)))
    nothing = Poses.of(np.full((1, *truth.keypoints.shape[1:]), np.nan), 0, pose_scores=0)
    predicted = Poses.concatenate([poses, nothing])[chosen].with_(image_ids=truth.image_ids, ids=truth.ids)
    return predicted, dict(zip(MATCHING, (only, by_id, len(taken) - only - by_id, missed), strict=True))


def with_unused(counts: Mapping[str, int], predictions: int) -> dict[str, int]:
    return {**counts, "unused_predictions": predictions - sum(counts.values()) + counts["without_prediction"]}


def trained_on_warning(names: Sequence[str], photos: int) -> str:
    return (
        f"Warning: the model was trained on {len(names):,} of these {photos:,} photos ({some(names, 2)}), "
        "so its scores on them are too high."
    )


def in_order(predictions: Predictions, skeleton: Skeleton) -> Poses:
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
