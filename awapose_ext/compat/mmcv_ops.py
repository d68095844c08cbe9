"""mmcv-lite 2.1.0 lacks `mmcv._ext`, which mmpose 1.3.2 and mmdet 3.3.0 import, and full mmcv has no wheel on PyPI.

These stand in for it, with the signatures that `mmcv.ops` calls. NMS and RoIAlign are torchvision's.
"""

from collections.abc import Callable
from typing import Any, NoReturn

import torch
import torchvision
from torch import Tensor

from awapose_ext.errors import InputError


def _missing(what: str) -> NoReturn:
    raise InputError(
        f"this model needs mmcv's compiled {what}, and awapose_ext provides only NMS and average RoIAlign. "
        "Install full mmcv, which needs a C++ compiler: "
        "pip uninstall mmcv-lite && pip install --no-build-isolation mmcv==2.1.0"
    )


def _wide(tensor: Tensor) -> Tensor:
    """Box coordinates do not fit in 16 bits."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    boxes = _wide(boxes)
    if offset:
        boxes = torch.cat([boxes[:, :2], boxes[:, 2:] + offset], dim=1)
    return torchvision.ops.nms(boxes, scores.to(boxes.dtype), iou_threshold)


def roi_align_forward(
    features: Tensor,
    rois: Tensor,
    output: Tensor,
    _argmax_y: Tensor,
    _argmax_x: Tensor,
    *,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> None:
    if pool_mode != 1:
        _missing("RoIAlign with pool_mode='max'")
    features, size = _wide(features), (aligned_height, aligned_width)
    output.copy_(torchvision.ops.roi_align(features, rois.to(features), size, spatial_scale, sampling_ratio, aligned))


def roi_align_backward(
    grad_output: Tensor,
    rois: Tensor,
    _argmax_y: Tensor,
    _argmax_x: Tensor,
    grad_input: Tensor,
    *,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> None:
    grad = _wide(grad_output)
    geometry = (spatial_scale, aligned_height, aligned_width, *grad_input.shape, sampling_ratio, aligned)
    grad_input.copy_(torch.ops.torchvision._roi_align_backward(grad, rois.to(grad), *geometry))


_PROVIDED: dict[str, Callable[..., Any]] = {op.__name__: op for op in (nms, roi_align_forward, roi_align_backward)}


def find_op(name: str) -> Callable[..., Any]:
    """mmcv asserts on import that every op exists, so one that is not provided fails only when it is called."""
    if name.startswith("__"):
        raise AttributeError(name)
    return _PROVIDED.get(name, lambda *args, **kwargs: _missing(f"op {name!r}"))
