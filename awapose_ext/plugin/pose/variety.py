"""Transforms that show a model more than its few photos hold: other coats and light, and scenes without the animal."""

from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmpose.registry import TRANSFORMS

from awapose_ext.geometry import boxes

_TRIES = 20


@TRANSFORMS.register_module()
class RandomEmptyScene(BaseTransform):
    """Sometimes take a square beside the animal, with no keypoint in it. `HeatmapCrossEntropy` learns from that.

    Only a photo whose `animals` is 1 is changed. Needs that and `labelled_size`, and changes `bbox` and
    `keypoints_visible`.
    """

    def __init__(self, prob: float = 0.06) -> None:
        self.prob = prob

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        photo = np.array(results["labelled_size"])
        if results["animals"] == 1 and photo.all() and np.random.rand() < self.prob:
            sides = np.random.uniform(0.2, 1, (_TRIES, 1)) * photo.min()
            corners = np.random.rand(_TRIES, 2) * (photo - sides)
            squares = np.hstack([corners, corners + sides])
            free = boxes.intersection(boxes.grow(squares, 0.1), results["bbox"]) == 0
            if free.any():
                results["bbox"] = squares[free][[sides[free].argmax()]].astype(np.float32)
                results["keypoints_visible"] = np.zeros_like(results["keypoints_visible"])
        return results


@TRANSFORMS.register_module()
class RandomTones(BaseTransform):
    """Changes the saturation, the white balance and the gamma of `img`, and sometimes turns it negative.

    A dark animal then stands in for a light one, which helps on another breed or farm.
    """

    def __init__(self, negative_prob: float = 0.25) -> None:
        self.negative_prob = negative_prob

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        saturation, noise = np.random.uniform(0, 1.5), np.random.randn(4).clip(-2, 2)
        mixing = np.exp(0.1 * noise[:3, None]) * (saturation * np.eye(3) + (1 - saturation) / 3)
        curve = np.linspace(0, 1, 256) ** np.exp(0.35 * noise[3])
        curve = 1 - curve if np.random.rand() < self.negative_prob else curve
        results["img"] = cv2.LUT(cv2.transform(results["img"], mixing), (255 * curve).round().astype(np.uint8))
        return results
