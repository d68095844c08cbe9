"""COCO's keypoint AP, with distances measured round the cylinder and no cap on the predictions of a frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from awapose_ext.geometry import boxes, cylinder
from awapose_ext.geometry.oks import joint_similarity
from awapose_ext.poses import Array
from awapose_ext.scoring.comparison import Comparison
from awapose_ext.scoring.joint_ap import precision_envelope
from awapose_ext.skeletons import JRDB

THRESHOLDS = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True, eq=False)
class Matches:
    """One view's predictions, by ascending image id, matched at each of the T thresholds.

    Attributes:
        scores: (P,) the predictions' scores.
        hits: (P, T) matched to a label that counts.
        ignored: (P, T) matched to one that does not.
        counted: (G,) the labels that count: those with a visible joint that are not crowds.
        recalled: (G,) the labels matched at an OKS of 0.5.
    """

    scores: Array
    hits: Array
    ignored: Array
    counted: Array
    recalled: Array


def _oks(comparison: Comparison) -> Array:
    """For each near pair."""
    g, p, width = comparison.g, comparison.p, comparison.view.cylinder
    oks = comparison.similarity.copy()
    if width is not None:  # wrapping changes nothing unless two joints can be half a turn apart
        label, predicted = boxes.around(comparison.labels.keypoints), boxes.around(comparison.predictions.keypoints)
        far = np.maximum(label[g, 2] - predicted[p, 0], predicted[p, 2] - label[g, 0]) > width / 2
        oks[far] = comparison.measure(g[far], p[far], comparison.visible_mean, width)
    # For a label with no visible joint, COCO measures to its box, grown by the box's own size on every side.
    blind = comparison.blind[g]
    box = comparison.label_boxes[g[blind], None]
    offsets = comparison.predictions.keypoints[p[blind]] - boxes.centres(box)
    offsets[..., 0] = cylinder.shortest(offsets[..., 0], width)
    outside = np.maximum(np.abs(offsets) - 1.5 * boxes.sizes(box), 0)
    oks[blind] = joint_similarity((outside**2).sum(axis=-1), comparison.areas[g[blind]], JRDB.sigmas).mean(axis=1)
    return oks


def match(comparison: Comparison) -> Matches:
    """Each prediction, best score first, takes the free label with the highest OKS, preferring those that count."""
    scores, counted = comparison.predictions.pose_scores, ~(comparison.blind | comparison.crowd)
    oks = _oks(comparison)
    close = oks >= THRESHOLDS[0]
    g, p, oks = comparison.g[close], comparison.p[close], oks[close]
    frames = comparison.label_frames[g]
    order = np.lexsort((-g, -oks, ~counted[g], p, -scores[p], frames))  # of equal labels, COCO takes the last
    g, p, oks, frames = g[order], p[order], oks[order], frames[order]

    # Frames do not affect each other, so the nth pair of every frame is decided in one step.
    hits, placed = (np.zeros((len(scores), len(THRESHOLDS)), bool) for _ in range(2))
    taken = np.zeros((len(counted), len(THRESHOLDS)), bool)
    turns = np.arange(len(g)) - comparison.starts(frames)[frames]
    for pairs in np.split(np.argsort(turns, kind="stable"), np.cumsum(np.bincount(turns))[:-1]):
        label, prediction = g[pairs], p[pairs]
        free = ~taken[label] | comparison.crowd[label, None]
        joined = (oks[pairs, None] >= THRESHOLDS) & free & ~placed[prediction]
        taken[label] |= joined
        placed[prediction] |= joined
        hits[prediction] |= joined & counted[label, None]
    by_id = np.argsort(comparison.predictions.image_ids, kind="stable")
    return Matches(scores[by_id], hits[by_id], (placed & ~hits)[by_id], counted, taken[:, 0] & counted)


def oks_ap(views: Sequence[Matches]) -> dict[str, float]:
    """`OKS-AP` and `OKS-AP50`, from 0 to 1, over the views' predictions ranked together. 0 without labels."""
    order = np.argsort(-np.concatenate([view.scores for view in views]), kind="stable")
    hits = np.concatenate([view.hits for view in views])[order]
    ignored = np.concatenate([view.ignored for view in views])[order]
    labels = max(sum(int(view.counted.sum()) for view in views), 1)
    values = []
    for t in range(len(THRESHOLDS)):
        running, precision = precision_envelope(hits[:, t][~ignored[:, t]])
        values.append(np.append(precision, 0)[np.searchsorted(running / labels, _RECALLS)].mean())
    return {"OKS-AP": float(np.mean(values)), "OKS-AP50": float(values[0])}
