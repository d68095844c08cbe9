"""All that `Predictor` needs of a detector and of a pose model."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from awapose_ext.options import Effort
from awapose_ext.poses import Array
from awapose_ext.skeletons import Skeleton

Size = tuple[int, int]
"""An image's width and height."""


@dataclass(frozen=True)
class Subject:
    """One box (x1, y1, x2, y2) in one (H, W, 3) RGB image. `width` is the cylinder's, or None for a flat image."""

    image: Array
    box: Array
    width: int | None


class Model(Protocol):
    def settle(self, prepare: Effort, sizes: Collection[Size] | None) -> None:
        """Choose for good how far to prepare a faster engine: for images of these sizes, or with None for any."""

    def identity(self) -> object:
        """A value whose `repr` changes with anything that changes the results."""


class BoxFinder(Model, Protocol):
    def __call__(self, rgb: Array, panorama: bool) -> Array:
        """(N, 5) x1, y1, x2, y2 in pixels and a score, not thresholded. At a seam a box may pass either edge."""


class PoseEstimator(Model, Protocol):
    @property
    def skeleton(self) -> Skeleton: ...

    @property
    def spec(self) -> object:
        """How it crops and decodes. Its `repr` is part of `Predictor.fingerprint`."""

    @property
    def box_growth(self) -> float | None:
        """Its training boxes' size over their keypoints' extent. With None it is never searched with."""

    @property
    def batch_size(self) -> int:
        """How many subjects are worth waiting for."""

    def __call__(self, subjects: Sequence[Subject]) -> tuple[Array, Array]:
        """(N, K, 2) keypoints in image pixels, not wrapped, and (N, K) confidences."""
