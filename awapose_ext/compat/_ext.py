"""mmcv-lite 2.1.0 lacks `mmcv._ext`, which mmpose 1.3.2 and mmdet 3.3.0 import, and full mmcv has no wheel on PyPI.

awapose_ext installs this file as `mmcv/_ext.py`, where `mim test mmdet` needs it before it reads a config. Python
prefers a compiled `_ext` beside it. Every program that uses mmcv imports it, so it must not import awapose_ext.

NMS and RoIAlign are torchvision's kernels, with the signatures that `mmcv.ops` calls.
"""

from collections.abc import Callable
from typing import Any, NoReturn

import torch
import torchvision
from torch import Tensor

_BUILD_MMCV = """\
  pip download --no-deps --no-build-isolation mmcv==2.1.0 && tar xf mmcv-2.1.0.tar.gz &&
  sed -i s/c++17/c++20/ mmcv-2.1.0/setup.py && pip wheel --no-deps --no-build-isolation ./mmcv-2.1.0 &&
  pip uninstall -y mmcv-lite && pip install --no-deps mmcv-2.1.0-*.whl"""


def _missing(what: str) -> NoReturn:
    raise NotImplementedError(
        f"this model needs mmcv's compiled {what}, and awapose_ext provides only NMS and average RoIAlign. "
        f"Build full mmcv with a C++20 compiler. The working one is replaced only if that succeeds:\n{_BUILD_MMCV}"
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
    features, geometry = _wide(features), (spatial_scale, aligned_height, aligned_width, sampling_ratio, aligned)
    # The kernel itself. With deterministic algorithms on a GPU, `torchvision.ops.roi_align` swaps it for a far slower
    # one in Python, though only the backward pass has anything random in it.
    output.copy_(torch.ops.torchvision.roi_align(features, rois.to(features), *geometry))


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
    rois = rois.to(grad)
    if torch.are_deterministic_algorithms_enabled() and grad.device.type != "cpu":
        _backward_in_order(grad, rois, grad_input, spatial_scale, sampling_ratio, aligned)
    else:
        geometry = (spatial_scale, aligned_height, aligned_width, *grad_input.shape, sampling_ratio, aligned)
        grad_input.copy_(torch.ops.torchvision._roi_align_backward(grad, rois, *geometry))


def _backward_in_order(grad: Tensor, rois: Tensor, out: Tensor, scale: float, samples: int, aligned: bool) -> None:
    """As two matrix products, since torchvision's GPU kernel adds in any order and refuses to run deterministically."""

    def weights(ends: Tensor, bins: int, length: int) -> Tensor:
        """(R, length, bins) along one axis: what RoIAlign gives for an image whose channels each light one cell."""
        zeros, cells = torch.zeros_like(ends[:, 0]), torch.eye(length, dtype=grad.dtype, device=grad.device)
        strips = torch.stack([zeros, ends[:, 0], zeros, ends[:, 1], zeros + 1 / scale], dim=1)
        return torch.ops.torchvision.roi_align(cells[None, :, None], strips, scale, 1, bins, samples, aligned)[:, :, 0]

    for image, image_out in enumerate(out):
        own = rois[:, 0] == image
        down = weights(rois[own, 2::2], grad.shape[2], out.shape[2])
        across = weights(rois[own, 1::2], grad.shape[3], out.shape[3])
        image_out.copy_(torch.einsum("rchj,rwj->chw", torch.einsum("rcij,rhi->rchj", grad[own], down), across))


def __getattr__(name: str) -> Callable[..., Any]:
    """mmcv asserts on import that every op exists, so one that is not provided fails only when it is called."""
    if name.startswith("__"):
        raise AttributeError(name)
    return lambda *args, **kwargs: _missing(f"op {name!r}")
