"""Whether animals have a usual way up, as from the side, or face any way, as from above."""

import numpy as np

from awapose_ext.poses import Poses

_AGREEMENT = 0.75
_LEAST_POSES = 4
_MOST_POSES = 2000
_MOST_KEYPOINTS = 40


def faces_any_way(labels: Poses) -> bool:
    """True if no two keypoints keep their line at one angle. From the side, back and foot always do."""
    sample = labels[:: len(labels) // _MOST_POSES + 1]
    keypoints = np.argsort(-(sample.scores > 0).sum(axis=0), kind="stable")[:_MOST_KEYPOINTS]
    points, labelled = (sample.keypoints @ [1, 1j])[:, keypoints], sample.scores[:, keypoints] > 0
    first, second = np.triu_indices(len(keypoints), 1)
    lines = np.where(labelled[:, first] & labelled[:, second], points[:, first] - points[:, second], 0)
    counts = np.count_nonzero(lines, axis=0)
    usable = counts >= max(_LEAST_POSES, counts.max(initial=0) / 2)
    doubled = np.exp(2j * np.angle(lines)) * (lines != 0)  # so that an angle and its opposite are the same line
    return bool(usable.any() and (np.abs(doubled.sum(axis=0))[usable] / counts[usable]).max() < _AGREEMENT)
