"""The top-down pipeline's transforms. The crop is chosen first, so that the image is read and resampled only once."""

from collections.abc import Callable, Mapping
from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmpose.datasets.transforms import TopdownAffine
from mmpose.registry import TRANSFORMS
from mmpose.structures.bbox import get_udp_warp_matrix, get_warp_matrix

from awapose_ext.geometry.crops import warp
from awapose_ext.plugin.images import read_sample_image
from awapose_ext.poses import Array


def crop_matrix(centre: Array, scale: Array, rotation: float, size: tuple[int, int], udp: bool) -> tuple[Array, Array]:
    """`TopdownAffine`'s (2, 3) matrix from image to crop, and the (2,) scale grown to the crop's shape."""
    scale = TopdownAffine._fix_aspect_ratio(scale[None], size[0] / size[1])[0]
    return (get_udp_warp_matrix if udp else get_warp_matrix)(centre, scale, rotation, size), scale


@TRANSFORMS.register_module()
class RandomWholeImage(BaseTransform):
    """Sometimes take the whole photo for the box, as prediction does without a detector, so that a model learns both.

    Only a photo whose `animals` is 1 is changed. Needs that and `labelled_size`, and changes `bbox`.
    """

    def __init__(self, prob: float = 0.3) -> None:
        self.prob = prob

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        if results["animals"] == 1 and all(results["labelled_size"]) and np.random.rand() < self.prob:
            results["bbox"] = np.array([[0, 0, *results["labelled_size"]]], np.float32)
        return results


@TRANSFORMS.register_module()
class RandomCropJitter(BaseTransform):
    """Scale, turn and move the crop with clipped normal noise, as the AwA-Pose authors do.

    Needs `bbox_center` and `bbox_scale`, and changes both. Adds `bbox_rotation`.

    Args:
        scale: The deviation of the scale factor from 1, and its limit.
        rotation: The deviation in degrees. The limit is twice that.
        shift: The deviation of the centre as a share of the box, and its limit.
    """

    def __init__(self, scale: float = 0.35, rotation: float = 45, rotation_prob: float = 0.6, shift: float = 0) -> None:
        self.scale, self.rotation, self.rotation_prob, self.shift = scale, rotation, rotation_prob, shift

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        noise = np.random.randn(4).astype(np.float32)  # the runner seeds this generator in each worker
        turned = np.random.rand() < self.rotation_prob
        results["bbox_center"] = results["bbox_center"] + noise[:2].clip(-1, 1) * self.shift * results["bbox_scale"]
        results["bbox_scale"] = results["bbox_scale"] * (1 + noise[2].clip(-1, 1) * self.scale)
        results["bbox_rotation"] = noise[3:].clip(-2, 2) * self.rotation * turned
        return results


@TRANSFORMS.register_module()
class LoadCrop(BaseTransform):
    """What `LoadImage`, `RandomFlip` and `TopdownAffine` give, in one resampling, and whole across a panorama's seam.

    Needs `bbox_center`, `bbox_scale`, and `img_path` or a BGR `img`. Reads `bbox_rotation`, `keypoints`, `cylinder`
    (a panorama's width) and `may_flip`. Sets `img` to the BGR crop. Adds `transformed_keypoints` (in crop pixels),
    `input_size`, `input_center`, `input_scale`, `flip`, `img_shape` and `ori_shape`. A flip reorders
    `keypoints_visible` to suit `transformed_keypoints`, and is for training only.

    Args:
        codec: The config of the head's codec, which sets the crop's size and whether it is unbiased (UDP).
    """

    def __init__(self, codec: Mapping[str, Any], flip_prob: float = 0) -> None:
        width, height = codec["input_size"]
        self.input_size, self.use_udp = (int(width), int(height)), codec["type"] == "UDPHeatmap"
        self.flip_prob = flip_prob
        self.read: Callable[[Mapping[str, Any]], Array] = read_sample_image

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        given = "img" in results
        image = results["img"] if given else self.read(results)
        flip = bool(self.flip_prob and results.get("may_flip", True) and np.random.rand() < self.flip_prob)
        centre, rotation = results["bbox_center"][0], results.get("bbox_rotation", [0.0])[0]
        mirror = np.array([-1 if flip else 1, 1, 1], np.float32)
        matrix, scale = crop_matrix(
            centre * mirror[:2], results["bbox_scale"][0], rotation, self.input_size, self.use_udp
        )
        matrix = matrix * mirror
        crop = warp(image, matrix, self.input_size, results.get("cylinder"))
        if "keypoints" in results:
            order = results["flip_indices"] if flip else slice(None)
            results["transformed_keypoints"] = cv2.transform(results["keypoints"][:, order], matrix)
            results["keypoints_visible"] = results["keypoints_visible"][:, order]
        results.update(
            img=crop if given else cv2.cvtColor(crop, cv2.COLOR_RGB2BGR),
            img_shape=image.shape[:2],
            ori_shape=image.shape[:2],
            flip=flip,
            bbox_scale=scale[None],
            input_size=self.input_size,
            input_center=centre,
            input_scale=scale,
        )
        return results
