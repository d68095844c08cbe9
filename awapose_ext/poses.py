"""The one array type that crosses the package's borders."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
NO_ID = -1
FILLED = 0.01
"""The confidence of a point that smoothing has filled in, as in DeepLabCut."""


@dataclass(frozen=True, eq=False)
class Poses:
    """N poses of K keypoints, from one image or many. Build one with `Poses.of`.

    Attributes:
        keypoints: (N, K, 2) x and y in image pixels.
        scores: (N, K). Confidence in predictions. In labels, the visibility flag: 0 invisible, 1 occluded, 2 visible.
        boxes: (N, 4) x1, y1, x2, y2 in image pixels; NaN where unknown. On a panorama x2 may pass the right edge.
        pose_scores: (N,) confidence in the pose as a whole; 1 in labels.
        image_ids: (N,) the image or frame of each pose.
        ids: (N,) annotation ids; `NO_ID` where there is none.
        track_ids: (N,) identities over time; `NO_ID` where there is none.
    """

    keypoints: Array
    scores: Array
    boxes: Array
    pose_scores: Array
    image_ids: Array
    ids: Array
    track_ids: Array

    @classmethod
    def of(
        cls,
        keypoints: ArrayLike,
        scores: ArrayLike = 1.0,
        *,
        boxes: ArrayLike = np.nan,
        pose_scores: ArrayLike = 1.0,
        image_ids: ArrayLike = 0,
        ids: ArrayLike = NO_ID,
        track_ids: ArrayLike = NO_ID,
    ) -> Poses:
        """Convert to float64 and int64, and broadcast single values to every pose."""
        points = np.asarray(keypoints, np.float64)
        if points.ndim != 3 or points.shape[2] != 2:
            raise ValueError(f"keypoints have shape {points.shape}; expected (N, K, 2)")
        count = len(points)

        def column(value: ArrayLike, dtype: type, *shape: int) -> Array:
            array: Array = np.asarray(value, dtype)
            return array if array.shape == (count, *shape) else np.broadcast_to(array, (count, *shape)).copy()

        return cls(
            points,
            column(scores, np.float64, points.shape[1]),
            column(boxes, np.float64, 4),
            column(pose_scores, np.float64),
            column(image_ids, np.int64),
            column(ids, np.int64),
            column(track_ids, np.int64),
        )

    @classmethod
    def empty(cls, keypoint_count: int) -> Poses:
        return cls.of(np.zeros((0, keypoint_count, 2)))

    @classmethod
    def concatenate(cls, parts: Sequence[Poses]) -> Poses:
        """Join one or more sets of poses of the same skeleton."""
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.keypoints)

    def __getitem__(self, rows: slice | Array | list[int]) -> Poses:
        """Select poses by slice, mask or indices."""
        return Poses(*(getattr(self, field.name)[rows] for field in fields(self)))

    def with_(self, **changes: ArrayLike) -> Poses:
        """A copy with some attributes replaced, converted as in `Poses.of`."""
        changed = replace(self, **changes)  # type: ignore[arg-type]
        return Poses.of(**vars(changed))

    def by_image(self) -> dict[int, Poses]:
        """Group by image id, ascending, keeping the order within each image."""
        return {image_id: self[rows] for image_id, rows in rows_by_image(self.image_ids).items()}


def rows_by_image(image_ids: Array) -> dict[int, Array]:
    """The rows of each image id: ids ascending, and each one's rows in their order."""
    order = np.argsort(image_ids, kind="stable")
    distinct, starts = np.unique(image_ids[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts[1:]), strict=False))
