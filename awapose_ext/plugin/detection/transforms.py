"""The detection pipeline's transforms."""

from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import HorizontalBoxes

from awapose_ext.geometry import cylinder
from awapose_ext.plugin.images import read_sample_image


@TRANSFORMS.register_module()
class LoadLabelledImage(BaseTransform):
    """`LoadImageFromFile` for the pixels that the labels refer to, with errors that name the file.

    Needs `img_path`. Adds a BGR `img`, `img_shape` and `ori_shape`.
    """

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        image = cv2.cvtColor(read_sample_image(results), cv2.COLOR_RGB2BGR)
        results.update(img=image, img_shape=image.shape[:2], ori_shape=image.shape[:2])
        return results


@TRANSFORMS.register_module()
class RandomCyclicShift(BaseTransform):
    """Turn a panorama by a random number of columns, and drop the boxes that the seam then cuts.

    An ignore region that is cut stays, as its two parts. An image whose `cylinder` is None is flat, and is left alone.
    Needs and changes `img`, `gt_bboxes`, `gt_bboxes_labels` and `gt_ignore_flags`. Adds `shift`.
    """

    def __init__(self, prob: float = 1.0) -> None:
        self.prob = prob

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        width = results["img"].shape[1]
        if results.get("cylinder", width) is None:
            return results
        shift = int(np.random.randint(width)) if np.random.rand() < self.prob else 0
        given, labels, ignored = results["gt_bboxes"], results["gt_bboxes_labels"], results["gt_ignore_flags"]
        typed = isinstance(given, HorizontalBoxes)
        moved = cylinder.shift_boxes(given.numpy() if typed else given, shift, width)
        cut = cylinder.crosses_seam(moved, width)
        kept = np.flatnonzero(ignored | ~cut)
        parts = cylinder.split_boxes(moved[kept], width).astype(np.float32)
        rows = np.concatenate([kept, kept[cut[kept]]])
        results.update(img=cylinder.shift_image(results["img"], shift), shift=shift)
        results.update(
            gt_bboxes=HorizontalBoxes(parts) if typed else parts,
            gt_bboxes_labels=labels[rows],
            gt_ignore_flags=ignored[rows],
        )
        return results
