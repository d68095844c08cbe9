"""Which frames are worth labelling: those that best stand for all the others, and more so where a model fails."""

import cv2
import numpy as np

from awapose_ext.geometry import boxes
from awapose_ext.poses import Array, Poses
from awapose_ext.tracking.search import confidence

_SIDE = 24
_CELLS = 6
_ANGLES = 8


def appearance(rgb: Array) -> Array:
    """A small picture in CIE Lab, and the directions of its edges part by part, which show how limbs lie."""
    small = cv2.resize(rgb, (4 * _SIDE, 4 * _SIDE), interpolation=cv2.INTER_AREA)
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).astype(np.float32)
    strength, angle = cv2.cartToPolar(cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1))
    bins = (angle % np.pi * _ANGLES / np.pi).astype(int)[..., None] % _ANGLES == np.arange(_ANGLES)
    edges = (strength[..., None] * bins).reshape(_CELLS, -1, _CELLS, len(grey) // _CELLS, _ANGLES).mean(axis=(1, 3))
    colours = cv2.cvtColor(cv2.resize(small, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2Lab)
    return np.concatenate([colours.ravel(), 40 * np.sqrt(edges).ravel()]).astype(np.float32)


def posture(poses: Poses) -> Array:
    """The least sure animal's keypoints, free of its place and size. Zeros without an animal."""
    if not len(poses):
        return np.zeros(2 * poses.scores.shape[1])
    points = poses.keypoints[confidence(poses.scores).argmin()]
    return ((points - points.mean(axis=0)) / max(boxes.sizes(boxes.around(points)).max(), 1)).ravel()


def doubt(poses: Poses, following: Poses | None) -> float:
    """From 0: how unsure the model is of a frame, plus how far its keypoints jump on the body by the next one."""
    if not len(poses):
        return 0.0
    unsure = 1 - float(poses.scores.mean(axis=1).min())
    if following is None or not len(following):
        return unsure + 0.5 * (following is not None)
    moves = poses.keypoints[:, None] - following.keypoints
    moves = moves[np.arange(len(poses)), np.linalg.norm(moves, axis=-1).mean(axis=-1).argmin(axis=1)]
    jumps = np.linalg.norm(moves - np.median(moves, axis=1, keepdims=True), axis=-1)
    sizes = boxes.sizes(boxes.around(poses.keypoints)).max(axis=1, keepdims=True).clip(1)
    return unsure + 5 * float((jumps / sizes).clip(0, 0.3).mean(axis=1).max()) + 0.25 * (len(poses) != len(following))


def choose(features: list[Array], weights: Array, earlier: Array, count: int) -> list[int]:
    """Rows, greedily, that most reduce the weighted distance from every row to its nearest chosen one.

    Args:
        features: (N, D) arrays, which count alike.
        earlier: (N,) whether each has been chosen before.
    """
    distances = np.zeros((len(weights), len(weights)), np.float32)
    for own in features:
        own = own - own.mean(axis=0)
        lengths = (own**2).sum(axis=1)
        part = np.sqrt(np.maximum(lengths[:, None] + lengths - 2 * own @ own.T, 0))
        distances += part / max(part.mean(), 1e-9)
    nearest, taken, chosen = distances[earlier].min(axis=0, initial=distances.max()), earlier.copy(), []
    for _ in range(min(count, int((~earlier).sum()))):
        gains = np.maximum(nearest - distances, 0) @ weights * weights
        chosen.append(row := int(np.where(taken, -1, gains).argmax()))
        nearest, taken[row] = np.minimum(nearest, distances[row]), True
    return chosen
