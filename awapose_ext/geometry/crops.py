"""Cutting a crop out of a flat image or a panorama."""

import math

import cv2
import numpy as np

from awapose_ext.geometry import boxes, cylinder
from awapose_ext.poses import Array


def warp(image: Array, matrix: Array, size: tuple[int, int], width: int | None = None) -> Array:
    """The (height, width, C) crop that a (2, 3) or (3, 3) matrix from image to crop gives. `size` is width, height.

    What lies outside is black, except that a cylinder of `width` goes on past its left and right edges.
    """
    if width is not None:
        corners = np.array([[0, 0, 1], [size[0], 0, 1], [0, size[1], 1], [*size, 1]])
        back = corners @ cv2.invert(np.vstack([matrix, [0, 0, 1]])[:3])[1].T
        x = back[:, 0] / back[:, 2]
        start, stop = math.floor(x.min()) - 1, math.ceil(x.max()) + 2
        # cv2.BORDER_WRAP would also join the floor to the ceiling.
        if start < 0 or stop > width:
            middle = (start + stop) // 2
            start, stop = max(start, middle - 2 * width), min(stop, middle + 2 * width)  # a box of any size is bounded
            image = cylinder.columns(image, start, stop)
            matrix = np.column_stack([matrix[:, :2], matrix[:, 2] + matrix[:, 0].astype(np.float64) * start])
    return (cv2.warpAffine if len(matrix) == 2 else cv2.warpPerspective)(image, matrix, size, flags=cv2.INTER_LINEAR)


def slanted(matrix: Array, size: tuple[int, int], slant: Array) -> Array:
    """A crop's (2, 3) matrix as a (3, 3) one from another viewpoint. `slant` is two shears and two foreshortenings.

    The middles of the crop's edges stay about where they were.
    """
    half = (np.array(size) - 1) / 2
    to_unit = np.array([[1 / half[0], 0, -1], [0, 1 / half[1], -1], [0, 0, 1]])
    view = np.array([[1, slant[0], 0], [slant[1], 1, 0], [slant[2] / 2, slant[3] / 2, 1]])
    view[:2] = view[:2] * (1 - view[2, :2, None] ** 2) + view[2, :2, None] * view[2]
    return (
        np.array([[half[0], 0, half[0]], [0, half[1], half[1]], [0, 0, 1]])
        @ view
        @ to_unit
        @ np.vstack([matrix, [0, 0, 1]])
    )


def person_boxes(keypoints: Array, size: tuple[int, int], width: int | None, margin: float) -> Array:
    """(N, 4) wrapped boxes from (N, K, 2) wrapped joints: tight, grown by `margin` a side, and cut to the image.

    `size` is the image's width and height. A cylinder has no left or right edge to cut at.
    """
    grown = boxes.grow(cylinder.pose_boxes(keypoints, width), margin)
    grown[:, 1::2] = grown[:, 1::2].clip(0, size[1])
    if width is None:
        grown[:, ::2] = grown[:, ::2].clip(0, size[0])
    return cylinder.wrap_boxes(grown, width)
