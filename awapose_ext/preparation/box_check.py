"""Boxes that cannot be their animals'. A model would train on crops of something else, and score nothing."""

import numpy as np

from awapose_ext.errors import InputError, some
from awapose_ext.formats.labels import Labels
from awapose_ext.geometry import boxes
from awapose_ext.geometry.cylinder import iou
from awapose_ext.poses import Array, Poses

_MARGIN = 0.1
_MOST_LOOSE = 0.2
"""Of a file's boxes may leave out half of their keypoints, before it is a convention and not a slip."""
_FEWEST_TO_JUDGE = 10


def share_inside(poses: Poses, candidates: Array) -> Array:
    """(N,) the share of each animal's labelled points in or near its box."""
    margin = _MARGIN * np.abs(boxes.sizes(candidates)).max(axis=1)[:, None, None]
    inside = (poses.keypoints >= candidates[:, None, :2] - margin) & (
        poses.keypoints <= candidates[:, None, 2:] + margin
    )
    labelled = poses.scores > 0
    return (inside.all(axis=-1) & labelled).sum(axis=1) / np.maximum(labelled.sum(axis=1), 1)


def _readings(given: Array, size: Array) -> dict[str, Array]:
    """What the boxes would be, by what the four numbers would then mean."""
    readings, numbers = {}, boxes.to_xywh(given)
    for unit, scale in (("pixels", 1), ("fractions of the photo", size), ("per cent of the photo", size / 100)):
        first, second = numbers[:, :2] * scale, numbers[:, 2:] * scale
        readings[f"x, y, width and height in {unit}"] = np.hstack([first, first + second])
        readings[f"the centre, width and height in {unit}"] = np.hstack([first - second / 2, first + second / 2])
        readings[f"two corners (x1, y1, x2, y2) in {unit}"] = np.hstack([first, second])
    readings["y, x, height and width in pixels"] = given[:, [1, 0, 3, 2]]
    readings["two corners with y first (y1, x1, y2, x2) in pixels"] = numbers[:, [1, 0, 3, 2]]
    return readings


def check_boxes(labels: Labels, source: object) -> None:
    """One file's labels, with their photos' true sizes."""
    rows = np.flatnonzero(boxes.has_area(labels.poses.boxes) & labels.posed)
    if not len(rows):
        return
    poses, size = labels.poses[rows], labels.photo_sizes[rows]
    tight, inside = boxes.around(poses.keypoints, poses.scores > 0), share_inside(poses, poses.boxes)
    on_photo = boxes.intersection(poses.boxes, np.hstack([0 * size, size])) / boxes.areas(poses.boxes)
    wrong = (inside == 0) | (on_photo == 0)
    if np.mean(inside < 0.5) > _MOST_LOOSE:
        wrong |= inside < 0.5

    sample = slice(None, None, len(rows) // 2000 + 1)
    readings = _readings(poses.boxes[sample], size[sample])
    holding = {name: own for name, own in readings.items() if np.mean(share_inside(poses[sample], own) > 0.8) >= 0.9}
    fits = {name: float(np.median(np.nan_to_num(iou(own, tight[sample], None)))) for name, own in holding.items()}
    stated, likely = next(iter(readings)), max(fits, key=fits.__getitem__, default=None)
    # Corners taken for sizes make boxes that do hold their keypoints, but are too large and often leave the photo.
    telling = len(rows) >= _FEWEST_TO_JUDGE or np.mean(on_photo < 0.9) > 0.5
    too_large = telling and likely is not None and fits[likely] > max(0.4, 1.5 * fits.get(stated, np.inf))
    if not (wrong.any() or too_large):
        return
    if likely not in (None, stated):
        fix = f"They look like {likely}; convert them to x, y, width and height in pixels"
    else:
        fix = (
            "Expected x, y, width and height in pixels. Correct them, or remove them to get boxes around the keypoints"
        )
    examples = some(
        dict.fromkeys(labels.photos[i].file_name for i in poses.image_ids[wrong | ~wrong.any()].tolist()), 3
    )
    fault = f"{wrong.sum():,} of {len(rows):,} boxes miss their keypoints or their photo"
    raise InputError(
        f"{source}: {fault if wrong.any() else 'the boxes are far larger than their animals'} ({examples}). {fix}"
    )
