"""The top-down pipeline's transforms. The crop is chosen first, so that the image is read and resampled only once."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform, Compose
from mmpose.datasets.transforms import TopdownAffine
from mmpose.registry import TRANSFORMS
from mmpose.structures.bbox import get_udp_warp_matrix, get_warp_matrix

from awapose_ext.geometry import boxes
from awapose_ext.geometry.crops import slanted, warp
from awapose_ext.plugin.images import read_sample_image
from awapose_ext.plugin.sized_epochs import scaled
from awapose_ext.poses import Array


def crop_matrix(centre: Array, scale: Array, rotation: float, size: tuple[int, int], udp: bool) -> tuple[Array, Array]:
    """`TopdownAffine`'s (2, 3) matrix from image to crop, and the (2,) scale grown to the crop's shape."""
    scale = TopdownAffine._fix_aspect_ratio(scale[None], size[0] / size[1])[0]
    return (get_udp_warp_matrix if udp else get_warp_matrix)(centre, scale, rotation, size), scale


@TRANSFORMS.register_module()
class RandomWholeImage(BaseTransform):
    """Sometimes take the whole photo for the box, as prediction does without a detector, so that a model learns both.

    Only a photo whose `animals` is 1 is changed. Needs that and `labelled_size`, and changes `bbox`.

    Args:
        widest: Where the photo is more than this many times the box's size, take a random window of that size around
            the animal, in which it is still large enough to learn from.
    """

    def __init__(self, prob: float = 0.3, widest: float = math.inf) -> None:
        self.prob, self.widest = prob, widest

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        if results["animals"] == 1 and all(results["labelled_size"]) and np.random.rand() < self.prob:
            box, photo = results["bbox"][0], np.array(results["labelled_size"])
            size, corner = np.minimum(photo, self.widest * boxes.sizes(box).max()), np.zeros(2)
            if (size < photo).any():
                corner = (box[:2] - np.random.rand(2) * (size - boxes.sizes(box))).clip(0, photo - size)
            results["bbox"] = np.array([[*corner, *(corner + size)]], np.float32)
        return results


@TRANSFORMS.register_module()
class RepeatedViews(BaseTransform):
    """Runs random transforms so that each sample has only a few outcomes, whose features can then be kept.

    Needs `sample_idx` and `dataset_size`. Adds `view`.

    Args:
        views, power: A set of 100 has this many views in all, and the number grows with this power of its size. Each
            sample has at least two.
    """

    def __init__(self, transforms: Sequence[Mapping[str, Any]], views: int, power: float = 0.3) -> None:
        self.steps, self.views, self.power = Compose(transforms), views, power
        self.salt = np.random.randint(1 << 31)
        self.room = 0
        """Bytes for keeping the outcomes themselves."""
        self.kept: dict[tuple[int, int], dict[str, Any]] = {}

    def transform(self, results: dict[str, Any]) -> dict[str, Any] | None:
        count = results["dataset_size"]
        view = np.random.randint(max(round(scaled(self.views, self.power, count) / count), 2))
        later = np.random.randint(1 << 31)
        if (outcome := self.kept.get(key := (results["sample_idx"], view))) is None:
            np.random.seed([self.salt, *key])
            outcome = self.steps(dict(results, view=view))
            if outcome and "img" in outcome and outcome["img"].nbytes <= self.room:
                self.kept[key], self.room = outcome, self.room - outcome["img"].nbytes
        np.random.seed(later)
        return outcome and dict(outcome)


@TRANSFORMS.register_module()
class RandomCropJitter(BaseTransform):
    """Scale, turn and move the crop with clipped normal noise, as the AwA-Pose authors do.

    Needs `bbox_center` and `bbox_scale`, and changes both. Adds `bbox_rotation`, `bbox_stretch` and `bbox_slant`.
    Where `any_direction` is set, as for animals seen from above, it turns by any angle, and fits the `keypoints`.

    Args:
        scale: The deviation of the scale factor from 1, and its limit.
        rotation: The deviation in degrees. The limit is twice that.
        shift: The deviation of the centre as a share of the box, and its limit.
        stretch: The deviation of the logarithm of the change in width over height. The limit is twice that.
        slant: The deviation of the foreshortening from one side of the crop to the other. Shear goes with it.
    """

    def __init__(
        self,
        scale: float = 0.35,
        rotation: float = 45,
        rotation_prob: float = 0.6,
        shift: float = 0,
        stretch: float = 0,
        slant: float = 0,
    ) -> None:
        self.scale, self.rotation, self.rotation_prob = scale, rotation, rotation_prob
        self.shift, self.stretch, self.slant = shift, stretch, slant

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        noise = np.random.randn(4).astype(np.float32)  # the runner seeds this generator in each worker
        turned = np.random.rand() < self.rotation_prob
        results["bbox_rotation"] = noise[3:].clip(-2, 2) * self.rotation * turned
        if results.get("any_direction") and results["keypoints_visible"].any():
            results["bbox_rotation"] = np.random.uniform(-180, 180, 1).astype(np.float32)
            results["bbox_scale"] = _turned_scale(results)
        results["bbox_center"] = results["bbox_center"] + noise[:2].clip(-1, 1) * self.shift * results["bbox_scale"]
        results["bbox_scale"] = results["bbox_scale"] * (1 + noise[2].clip(-1, 1) * self.scale)
        if self.stretch:
            results["bbox_stretch"] = math.exp(np.clip(np.random.randn(), -2, 2) * self.stretch)
        if self.slant:
            results["bbox_slant"] = np.random.randn(4).clip(-2, 2) * self.slant * np.array([0.4, 0.4, 1, 0.4])
        return results


def _turned_scale(results: Mapping[str, Any]) -> Array:
    """A square that holds the turned animal as the box held it before. One that lay diagonally needs a larger one."""
    points = results["keypoints"][0, results["keypoints_visible"][0] > 0] - results["bbox_center"][0]
    turn = np.exp(1j * np.radians(results["bbox_rotation"][0]))
    turned = np.outer(points @ [1, 1j], [turn, turn.conjugate()])  # either way, since a flip reverses it
    side, reach = results["bbox_scale"].max(), np.abs(points).max()
    grown = side + 2 * (max(np.abs(turned.real).max(), np.abs(turned.imag).max()) - reach)
    return np.full((1, 2), np.clip(grown, side / 1.5, side * 1.5), np.float32)


@TRANSFORMS.register_module()
class LoadCrop(BaseTransform):
    """What `LoadImage`, `RandomFlip` and `TopdownAffine` give, in one resampling, and whole across a panorama's seam.

    Needs `bbox_center`, `bbox_scale`, and `img_path` or a BGR `img`. Reads `bbox_rotation`, `bbox_stretch`,
    `bbox_slant`, `keypoints`, `cylinder` (a panorama's width), `may_flip`, and `view`: every second one is flipped.
    Sets `img` to the BGR crop. Adds `transformed_keypoints` (in crop pixels),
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
        flip = bool(self.flip_prob and results.get("may_flip", True))
        flip = flip and (results["view"] % 2 == 1 if "view" in results else np.random.rand() < self.flip_prob)
        centre, rotation = results["bbox_center"][0], results.get("bbox_rotation", [0.0])[0]
        stretch = math.sqrt(results.get("bbox_stretch", 1))
        mirror = np.array([-stretch if flip else stretch, 1 / stretch, 1], np.float32)
        matrix, scale = crop_matrix(
            centre * mirror[:2], results["bbox_scale"][0], rotation, self.input_size, self.use_udp
        )
        matrix = matrix * mirror
        if "bbox_slant" in results:
            matrix = slanted(matrix, self.input_size, results["bbox_slant"])
        crop = warp(image, matrix, self.input_size, results.get("cylinder"))
        if "keypoints" in results:
            move = cv2.transform if len(matrix) == 2 else cv2.perspectiveTransform
            order = results["flip_indices"] if flip else slice(None)
            results["transformed_keypoints"] = move(results["keypoints"][:, order], matrix)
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
