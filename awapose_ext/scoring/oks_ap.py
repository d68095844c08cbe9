"""COCO's keypoint AP on JRDB: with distances measured round the cylinder and no cap on the predictions of a frame."""

from collections.abc import Sequence

import numpy as np

from awapose_ext.geometry import boxes
from awapose_ext.poses import Array
from awapose_ext.scoring.coco_ap import Matches, average_precision, box_similarity, match_pairs
from awapose_ext.scoring.comparison import Comparison
from awapose_ext.skeletons import JRDB


def _oks(comparison: Comparison) -> Array:
    """For each near pair."""
    g, p, width = comparison.g, comparison.p, comparison.view.cylinder
    oks = comparison.similarity.copy()
    if width is not None:  # wrapping changes nothing unless two joints can be half a turn apart
        label, predicted = boxes.around(comparison.labels.keypoints), boxes.around(comparison.predictions.keypoints)
        far = np.maximum(label[g, 2] - predicted[p, 0], predicted[p, 2] - label[g, 0]) > width / 2
        oks[far] = comparison.measure(g[far], p[far], comparison.visible_mean, width)
    blind = comparison.blind[g]
    points, areas = comparison.predictions.keypoints[p[blind]], comparison.areas[g[blind]]
    oks[blind] = box_similarity(points, comparison.label_boxes[g[blind]], areas, JRDB.sigmas, width)
    return oks


def match(comparison: Comparison) -> Matches:
    """One view's predictions, by ascending image id."""
    predictions, counted = comparison.predictions, ~(comparison.blind | comparison.crowd)
    pairs = comparison.g, comparison.p, _oks(comparison)
    matches = match_pairs(*pairs, comparison.label_frames, predictions.pose_scores, counted, comparison.crowd)
    return matches.select(np.argsort(predictions.image_ids, kind="stable"), slice(None))


def oks_ap(views: Sequence[Matches]) -> dict[str, float]:
    """`OKS-AP` and `OKS-AP50`, from 0 to 1, over the views' predictions ranked together. 0 without labels."""
    columns = (np.concatenate(column) for column in zip(*(vars(view).values() for view in views), strict=True))
    values = average_precision(Matches(*columns))
    return {"OKS-AP": float(values.mean()), "OKS-AP50": float(values[0])}
