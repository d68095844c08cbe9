"""From a pose network's outputs to keypoints in the crop, by the stock head's own flip test and codec."""

import copy
from typing import Any

import numpy as np
import torch
from mmengine.structures import InstanceData
from mmpose.codecs import MSRAHeatmap
from mmpose.structures import PoseDataSample
from torch import Tensor

from awapose_ext.models.pose_spec import PoseSpec
from awapose_ext.poses import Array


def heatmap_peaks(heatmaps: Tensor) -> Tensor:
    """`MSRAHeatmap.decode` for a whole (N, K, H, W) batch on its device: (N, K, 3) x and y in cells, and the score."""
    height, width = heatmaps.shape[2:]
    flat = heatmaps.flatten(2)
    scores, peak = flat.max(dim=2)
    x, y = peak % width, peak // width

    def slope(step: int, inside: Tensor) -> Tensor:
        after, before = (
            flat.gather(2, (peak + s).clamp(0, height * width - 1)[..., None])[..., 0] for s in (step, -step)
        )
        return (after - before).sign() * inside * 0.25

    x, y = x + slope(1, (x > 1) & (x < width - 1) & (y > 0)), y + slope(width, (y > 1) & (y < height - 1) & (x > 0))
    return torch.stack([x.where(scores > 0, -1), y.where(scores > 0, -1), scores], dim=-1)


class Decoder:
    """A stock head's `predict`, given outputs where it expects features."""

    def __init__(self, head: Any, spec: PoseSpec) -> None:
        self.head, self.test_cfg = copy.copy(head), spec.test_cfg
        self.head.forward = lambda outputs: outputs
        if type(head.decoder) is MSRAHeatmap and not head.decoder.unbiased:
            self.head.decode = self._decode_batch
        self.sample = PoseDataSample(metainfo=dict(flip_indices=spec.skeleton.flip_indices, input_size=spec.input_size))

    def _decode_batch(self, heatmaps: Tensor) -> list[InstanceData]:
        peaks = heatmap_peaks(heatmaps).cpu().numpy()
        return [InstanceData(keypoints=peaks[..., :2] * self.head.decoder.scale_factor, keypoint_scores=peaks[..., 2])]

    def __call__(self, outputs: list[Any], count: int) -> tuple[Array, Array]:
        """`outputs` are those for the crops, then any for their mirror images. Returns (N, K, 2) and (N, K)."""
        found = self.head.predict(outputs if len(outputs) == 2 else outputs[0], [self.sample] * count, self.test_cfg)
        return np.concatenate([each.keypoints for each in found]), np.concatenate(
            [each.keypoint_scores for each in found]
        )
