"""PCKB, the share of keypoints within a fraction of the box's diagonal, in the paper's two readings.

`PCKB@SF` is what the authors' code computes, and so what their Table 2 shows. `PCKB-eq1@SF` is their Equation 1.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from awapose_ext.errors import InputError, some
from awapose_ext.geometry.boxes import centres, has_area, sizes
from awapose_ext.poses import Array, Poses
from awapose_ext.skeletons import Skeleton

AUTHORS, EQUATION = "PCKB", "PCKB-eq1"
THRESHOLDS = {AUTHORS: (0.001, 0.0005, 0.0001), EQUATION: (0.05, 0.02, 0.01)}
MEASURES = {f"{reading}@{sf}": (reading, sf) for reading, fractions in THRESHOLDS.items() for sf in fractions}
"""The reading and the threshold behind each reported name."""

# The authors score on their network's heatmap, whatever model made the prediction.
_CROP = np.array([384, 288])
_PADDING = 1.25
_STRIDE = 4
_CELLS_PER_UNIT = np.array([7.2, 9.6])  # a tenth of the heatmap's height for x and of its width for y, as they have it


@dataclass(frozen=True, eq=False)
class PointErrors:
    """How far off each of N animals' K points is.

    Attributes:
        visible: (N, K) whether the point is labelled, occluded or not. Only those count.
        errors: For each reading, (N, K) on the scale of its thresholds: a point is correct at any SF above its
            error. Infinite where the point is unlabelled or has no prediction.
    """

    visible: Array
    errors: dict[str, Array]

    def __getitem__(self, rows: slice | Array | list[int]) -> PointErrors:
        return PointErrors(self.visible[rows], {reading: errors[rows] for reading, errors in self.errors.items()})

    def per_keypoint(self, reading: str, threshold: float) -> Array:
        """(K,) shares of correct points; NaN for a keypoint that is never visible."""
        return _share((self.errors[reading] < threshold).sum(axis=0), self.visible.sum(axis=0))

    def per_animal(self, reading: str, threshold: float) -> Array:
        """(N,) shares of correct points; NaN for an animal without any."""
        return _share((self.errors[reading] < threshold).sum(axis=1), self.visible.sum(axis=1))

    def overall(self, reading: str, threshold: float) -> float:
        """The authors average over keypoints, and Equation 1 pools all points. NaN if nothing is visible."""
        if not self.visible.any():
            return float("nan")
        if reading == AUTHORS:
            return float(np.nanmean(self.per_keypoint(reading, threshold)))
        return float((self.errors[reading] < threshold).sum() / self.visible.sum())


def _share(part: Array, whole: Array) -> Array:
    return np.divide(part, whole, out=np.full(part.shape, np.nan), where=whole > 0)


def point_errors(labels: Poses, predicted: Array) -> PointErrors:
    """Compare labels with (N, K, 2) image pixels, row by row. A NaN prediction is a wrong one."""
    visible = labels.scores > 0
    size = sizes(labels.boxes)
    if (boxless := visible.any(axis=1) & ~((size >= 0).all(axis=1) & (size > 0).any(axis=1))).any():
        raise InputError(
            f"PCKB is relative to each label's box, and image id {some(labels.image_ids[boxless])} has a label without "
            "one; `awapose prepare custom` derives boxes from keypoints"
        )
    diagonal = np.hypot(*size.T)[:, None]
    centre = centres(labels.boxes)[:, None]
    with np.errstate(all="ignore"):  # an animal without visible points needs no box
        zoom = _CROP[0] / (_PADDING * np.maximum(size[:, :1], size[:, 1:] * _CROP[0] / _CROP[1]))

        def cell(points: Array) -> Array:
            return np.floor(((points - centre) * zoom[..., None] + _CROP / 2) / _STRIDE + 0.5)

        cells = (cell(predicted) - cell(labels.keypoints)) / _CELLS_PER_UNIT
        errors = {
            AUTHORS: np.linalg.norm(cells, axis=-1) / (zoom * diagonal),
            EQUATION: np.linalg.norm(predicted - labels.keypoints, axis=-1) / diagonal,
        }
    return PointErrors(visible, {name: np.where(visible & ~np.isnan(e), e, np.inf) for name, e in errors.items()})


def overall(errors: PointErrors) -> dict[str, float]:
    """The six reported scores."""
    return {name: errors.overall(*measure) for name, measure in MEASURES.items()}


def summarise(errors: PointErrors, skeleton: Skeleton, species: Sequence[str]) -> dict[str, Any]:
    """Every table, given the species of each animal. A score is NaN where nothing is visible.

    Returns:
        `overall`, `keypoints[name]`, `species[name]` and `species_by_keypoint[species][name]`, each the six scores.
        All but `overall` also hold `points`, the number of labelled points behind them.
    """
    names = np.array(species, dtype=object)
    groups = {name: errors[names == name] for name in sorted(set(species))}
    return {
        "overall": overall(errors),
        "keypoints": _by_keypoint(errors, skeleton),
        "species": {name: {**overall(group), "points": int(group.visible.sum())} for name, group in groups.items()},
        "species_by_keypoint": {name: _by_keypoint(group, skeleton) for name, group in groups.items()},
    }


def _by_keypoint(errors: PointErrors, skeleton: Skeleton) -> dict[str, dict[str, float]]:
    columns = {name: errors.per_keypoint(*measure).tolist() for name, measure in MEASURES.items()}
    columns["points"] = errors.visible.sum(axis=0).tolist()
    return {name: {key: column[k] for key, column in columns.items()} for k, name in enumerate(skeleton.keypoints)}


def mean_pose(training: Poses, boxes: Array) -> Array:
    """The baseline that sees no photo: (N, K, 2) training labels' mean box-relative pose, placed in (N, 4) boxes."""
    training = training[has_area(training.boxes)]
    visible = (training.scores > 0)[..., None]
    relative = (training.keypoints - centres(training.boxes)[:, None]) / sizes(training.boxes)[:, None]
    mean = np.where(visible, relative, 0).sum(axis=0) / np.maximum(visible.sum(axis=0), 1)
    return centres(boxes)[:, None] + mean * sizes(boxes)[:, None]
