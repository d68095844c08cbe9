"""Checks on what a program hands the predictor."""

import os

import cv2
import numpy as np
import torch
from numpy.typing import ArrayLike

from awapose_ext.errors import InputError
from awapose_ext.geometry.boxes import has_area
from awapose_ext.limits import MAX_IMAGE_SIDE, MAX_POSES_PER_FRAME
from awapose_ext.poses import Array

_FURTHEST = 1e6


def device(given: str | torch.device | None) -> torch.device:
    if given is None:
        gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % gpus) if gpus else torch.device("cpu")
    try:
        return torch.zeros(0, device=given).device
    except (RuntimeError, AssertionError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"device {given} cannot be used: {reason}. `awapose doctor` lists the devices.") from None


def image(given: object) -> Array:
    if not isinstance(given, np.ndarray) or given.dtype != np.uint8 or given.shape[2:] != (3,) or not given.size:
        found = f"{given.dtype} of shape {given.shape}" if isinstance(given, np.ndarray) else type(given).__name__
        raise InputError(f"the image is {found}; expected a path, or an RGB uint8 array of shape (height, width, 3)")
    if max(given.shape) > MAX_IMAGE_SIDE:
        raise InputError(
            f"the image is {given.shape[1]:,} x {given.shape[0]:,}; the limit is {MAX_IMAGE_SIDE:,} a side"
        )
    if given.strides[2] < 0:  # `bgr[..., ::-1]`, which NumPy copies many times more slowly than OpenCV
        return cv2.cvtColor(given[..., ::-1], cv2.COLOR_BGR2RGB)
    return np.ascontiguousarray(given)


def boxes(given: ArrayLike) -> Array:
    """(N, 4) x1, y1, x2, y2, or (N, 5) with scores."""
    found = np.asarray(given, np.float64)
    if not found.size:
        return np.zeros((0, 4))
    if found.ndim != 2 or found.shape[1] not in (4, 5):
        raise InputError(f"the boxes have shape {found.shape}; expected (N, 4): x1, y1, x2, y2")
    if len(found) > MAX_POSES_PER_FRAME:
        raise InputError(f"there are {len(found):,} boxes; the limit is {MAX_POSES_PER_FRAME:,} an image")
    good = (np.abs(found) < _FURTHEST).all(axis=1)
    if found.shape[1] == 4:  # a detector's empty boxes are filtered out with its weak ones
        good &= has_area(found)
    if not good.all():
        raise InputError(
            f"box {good.argmin()} is {found[good.argmin()].tolist()}; expected pixels with x1 < x2 and y1 < y2. "
            "Across a panorama's seam, let x2 pass the right edge."
        )
    return found
