"""Which photos show the same picture, or nearly: copies, resaved or resized ones, and frames in which little moved."""

from collections.abc import Sequence

import numpy as np
from scipy.fft import dct
from scipy.spatial import KDTree

from awapose_ext.geometry.boxes import around, sizes
from awapose_ext.poses import Array

_NEIGHBOURS = 6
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


def near_duplicates(thumbnails: Array, hashes: Sequence[str], points: Array) -> Array:
    """(P, 2) pairs of rows: alike in every part, or alike on the whole with the animal in the same pose and place.

    Under a fixed camera all photos are alike on the whole, so that alone says nothing. Blank photos show nothing
    that could leak.

    Args:
        thumbnails: (N, S, S) grey.
        points: (N, K, 2) the keypoints of each photo's first animal as fractions of the photo, NaN where unlabelled.
    """
    shown = np.flatnonzero(~is_blank(thumbnails))
    _, first, same = np.unique(np.array(hashes)[shown], return_index=True, return_inverse=True)
    pairs, rows = [np.column_stack([shown[first][same], shown])], shown[first]
    side = thumbnails.shape[1]
    waves = dct(np.eye(side, dtype=np.float32), norm="ortho", axis=0)[:_FREQUENCIES]
    blocks = np.array_split(rows, len(rows) // _BLOCK + 1)
    outlines = np.concatenate([waves @ _normalised(thumbnails[block]) @ waves.T / side for block in blocks])
    outlines = outlines.reshape(len(rows), _FREQUENCIES**2)[:, 1:]
    _, near = KDTree(outlines).query(outlines, _NEIGHBOURS + 1, eps=2, distance_upper_bound=_SIMILAR * 3)
    own, rank = np.nonzero(near < len(rows))
    candidates = np.column_stack([rows[own], rows[near[own, rank]]])
    candidates = np.unique(np.sort(candidates[candidates[:, 0] != candidates[:, 1]], axis=1), axis=0)
    for block in np.array_split(candidates, len(candidates) // _BLOCK + 1):
        a, b = block.T
        difference = np.abs(_normalised(thumbnails[a]) - _normalised(thumbnails[b])).reshape(len(block), side * side)
        moved = np.ma.masked_invalid(np.linalg.norm(points[a] - points[b], axis=-1)).mean(axis=1).filled(np.inf)
        still = moved <= _SAME_POSE * sizes(around(points[a])).max(axis=1)
        similar = np.sqrt((difference**2).mean(axis=1)) < _SIMILAR
        pairs.append(block[(difference.max(axis=1) < _SAME_EVERYWHERE) | (similar & still)])
    found = np.concatenate(pairs)
    return found[found[:, 0] != found[:, 1]]
