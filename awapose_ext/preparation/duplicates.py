"""Which photos show the same picture, or nearly: copies, resaved or resized ones, and frames in which little moved."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.fft import dct
from scipy.spatial import KDTree

from awapose_ext.formats.labels import Labels, Photo
from awapose_ext.geometry.boxes import around, sizes
from awapose_ext.poses import Array

_NEIGHBOURS = 7
_FREQUENCIES = 4
_BLOCK = 4096
# Differences between thumbnails, in units of their own contrast.
_SAME_EVERYWHERE = 0.12
_SIMILAR = 0.2
_SAME_POSE = 0.03
"""The mean distance between two photos' keypoints, as a share of the animal's size."""


def is_blank(thumbnails: Array) -> Array:
    return np.ptp(thumbnails, axis=(-2, -1)) <= 1


def _normalised(thumbnails: Array) -> Array:
    values = thumbnails.astype(np.float32)
    values -= values.mean(axis=(1, 2), keepdims=True)
    return values / np.maximum(values.std(axis=(1, 2), keepdims=True), 1)


@dataclass(frozen=True, eq=False)
class Glimpses:
    """Of N photos: (N, S, S) grey thumbnails, and (N, K, 2) their first animal's keypoints as fractions, or NaN."""

    thumbnails: Array
    points: Array

    @classmethod
    def of(cls, labels: Labels, thumbnails: Mapping[int, Array]) -> "Glimpses":
        """The photos' ids must ascend."""
        posed, size = labels.poses[labels.posed], labels.photo_sizes[labels.posed, None]
        points = np.where(posed.scores[..., None] > 0, posed.keypoints / size, np.nan)
        return cls(
            np.array([thumbnails[i] for i in labels.photos]), points[np.unique(posed.image_ids, return_index=True)[1]]
        )

    def _outlines(self) -> Array:
        side = self.thumbnails.shape[1]
        waves = dct(np.eye(side, dtype=np.float32), norm="ortho", axis=0)[:_FREQUENCIES]
        blocks = np.array_split(self.thumbnails, len(self.thumbnails) // _BLOCK + 1)
        outlines = np.concatenate([waves @ _normalised(block) @ waves.T / side for block in blocks])
        return outlines.reshape(-1, _FREQUENCIES**2)[:, 1:]

    def near(self, others: "Glimpses", same_pose: float = _SAME_POSE) -> Array:
        """(P, 2) own and others' rows: alike in every part, or on the whole and with the animal in the same pose.

        Under a fixed camera all photos are alike on the whole, so that alone says nothing. Blank photos show nothing
        that could leak.
        """
        shown, outlines = np.flatnonzero(~is_blank(others.thumbnails)), self._outlines()
        known = outlines if others is self else others._outlines()
        _, first = np.unique(known[shown], axis=0, return_index=True)  # or copies would crowd out other neighbours
        _, near = KDTree(known[shown[first]]).query(outlines, _NEIGHBOURS, eps=2, distance_upper_bound=_SIMILAR * 3)
        rows, rank = np.nonzero((near < len(first)) & ~is_blank(self.thumbnails)[:, None])
        candidates, pairs = np.column_stack([rows, shown[first][near[rows, rank]]]), []
        candidates = candidates[candidates[:, 0] != candidates[:, 1]] if others is self else candidates
        for block in np.array_split(candidates, len(candidates) // _BLOCK + 1):
            a, b = block.T
            difference = np.abs(_normalised(self.thumbnails[a]) - _normalised(others.thumbnails[b]))
            moved = np.ma.masked_invalid(np.linalg.norm(self.points[a] - others.points[b], axis=-1)).mean(axis=1)
            still = moved.filled(np.inf) <= same_pose * sizes(around(self.points[a])).max(axis=1)
            similar = np.sqrt((difference**2).mean(axis=(1, 2))) < _SIMILAR
            pairs.append(block[(difference.max(axis=(1, 2)) < _SAME_EVERYWHERE) | (similar & still)])
        return np.concatenate(pairs)


def copy_source(photo: Photo) -> str:
    """Roboflow names a photo's augmented copies <photo>.rf.<hash>.jpg. Other photos have none."""
    return photo.file_name.rpartition(".rf.")[0]
