"""Where OSPA comes from. Each table gives a group's share of it, so that the shares say what to fix first."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from awapose_ext.geometry import boxes
from awapose_ext.poses import NO_ID, Array
from awapose_ext.scoring.coco_ap import Matches
from awapose_ext.scoring.comparison import Comparison
from awapose_ext.scoring.ospa import Ospa
from awapose_ext.skeletons import JRDB

VISIBILITIES = ("invisible", "occluded", "visible")
HEIGHTS = ("under 64 px", "64 to 128 px", "128 to 256 px", "256 px and over")
_HEIGHT_STEPS = (64, 128, 256)
PLACES = ("elsewhere", "seam")


def _sums(groups: Array, names: Sequence[str], *columns: Array) -> Array:
    """(groups, 1 + columns) each group's size, and its sum of each column."""
    weights = (None, *(column.ravel() for column in columns))
    return np.stack([np.bincount(groups.ravel(), weight, len(names)) for weight in weights], axis=1)


def _ratio(total: float, count: float) -> float | None:
    return total / count if count else None


def tally(comparison: Comparison, ospa: Ospa, matches: Matches) -> dict[str, Array]:
    """One view's sums, which add up over views."""
    weights = 1 / np.maximum(np.maximum(comparison.label_counts, comparison.prediction_counts), 1)
    surplus = (comparison.prediction_counts - comparison.label_counts) * weights
    label_weights = weights[comparison.label_frames]
    shares = ospa.costs * label_weights
    of_labels = (ospa.costs, shares, matches.counted, matches.recalled)
    width, tight = comparison.view.cylinder, comparison.label_boxes
    at_seam = np.zeros(len(tight), bool) if width is None else tight[:, 2] >= width  # a joint at x = 0 counts

    g = np.flatnonzero(ospa.partners != NO_ID)
    errors = comparison.measure(g, ospa.partners[g], lambda similarity, _: 1 - similarity)
    visible = comparison.visible[g]
    joint_shares = errors * visible * (label_weights[g] / visible.sum(axis=1))[:, None]
    return {
        "OSPA": np.array([shares[g].sum(), (-surplus).clip(0).sum(), surplus.clip(0).sum()]),
        "joints": np.stack([column.sum(axis=0) for column in (visible, errors * visible, joint_shares)], axis=1),
        "visibility": _sums(
            np.ceil(comparison.labels.scores[g]).clip(0, 2).astype(int), VISIBILITIES, errors, joint_shares
        ),
        "height": _sums(np.digitize(boxes.sizes(tight)[:, 1], _HEIGHT_STEPS), HEIGHTS, *of_labels),
        "seam": _sums(at_seam.astype(int), PLACES, *of_labels),
    }


def summarise(tallies: Sequence[dict[str, Array]], frames: int, joint_ap: Array) -> dict[str, Any]:
    """The tables over all views. `frames` counts theirs, and `joint_ap` is (17,). An empty group's means are None."""
    sums = {key: np.sum([tally[key] for tally in tallies], axis=0).tolist() for key in tallies[0]}
    frames = max(frames, 1)

    def row(unit: str, count: float, error: float, share: float, *recall: float) -> dict[str, Any]:
        cells = {unit: round(count), "error": _ratio(error, count), "OSPA": share / frames}
        return cells | ({"recall": _ratio(recall[1], recall[0])} if recall else {})

    def table(key: str, names: Sequence[str], unit: str) -> dict[str, dict[str, Any]]:
        return {name: row(unit, *values) for name, values in zip(names, sums[key], strict=True)}

    localisation, too_few, too_many = (value / frames for value in sums["OSPA"])
    joints = table("joints", JRDB.keypoints, "joints")
    for cells, value in zip(joints.values(), joint_ap.tolist(), strict=True):
        cells["AP"] = value
    return {
        "OSPA": {
            "localisation": localisation,
            "cardinality": too_few + too_many,
            "too few": too_few,
            "too many": too_many,
        },
        "joints": joints,
        "visibility": table("visibility", VISIBILITIES, "joints"),
        "height": table("height", HEIGHTS, "labels"),
        "seam": table("seam", PLACES, "labels"),
    }
