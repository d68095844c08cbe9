"""Target heatmaps, drawn for a whole batch on the training device."""

from typing import Any

import numpy as np
import torch
from mmengine.structures import InstanceData, PixelData
from mmpose.codecs import MSRAHeatmap, UDPHeatmap
from torch import Tensor, nn


class HeatmapTargets(nn.Module):
    """What a Gaussian codec's `encode` gives. It runs as one of the data preprocessor's `batch_augments`."""

    def __init__(self, codec: MSRAHeatmap | UDPHeatmap) -> None:
        super().__init__()
        self.codec = codec

    @staticmethod
    def can_draw(codec: Any) -> bool:
        msra = type(codec) is MSRAHeatmap and not codec.unbiased
        udp = type(codec) is UDPHeatmap and codec.heatmap_type == "gaussian"
        return (msra or udp) and float(3 * codec.sigma).is_integer()

    def draw(self, keypoints: Tensor, visible: Tensor) -> tuple[Tensor, Tensor]:
        """From (N, K, 2) heatmap cells and (N, K) flags to (N, K, H, W) heatmaps and (N, K) weights."""
        radius, cells = 3 * self.codec.sigma, (keypoints + 0.5).trunc()
        peaks = keypoints if isinstance(self.codec, UDPHeatmap) else cells
        profiles, weights = [], visible
        for axis, length in enumerate(self.codec.heatmap_size):
            grid, cell = torch.arange(length, device=keypoints.device), cells[..., axis]
            gaussian = torch.exp((grid - peaks[..., axis, None]) ** 2 / (-2 * self.codec.sigma**2))
            profiles.append(gaussian * ((grid - cell[..., None]).abs() <= radius))
            weights = weights * ((cell - radius < length) & (cell + radius + 1 >= 0))
        across, down = profiles
        return (down * (visible >= 0.5)[..., None])[..., None] * across[..., None, :], weights

    def forward(self, inputs: Tensor, samples: list[Any]) -> tuple[Tensor, list[Any]]:
        keypoints = np.concatenate([sample.gt_instances.transformed_keypoints for sample in samples])
        visible = np.concatenate([sample.gt_instances.keypoints_visible for sample in samples])
        labels = np.concatenate([keypoints / self.codec.scale_factor, visible[..., None]], axis=-1, dtype=np.float32)
        on_device = torch.from_numpy(labels).to(inputs.device, non_blocking=True)
        heatmaps, weights = self.draw(on_device[..., :2], on_device[..., 2])
        for sample, maps, weight in zip(samples, heatmaps, weights[:, None], strict=True):
            sample.gt_fields = PixelData(heatmaps=maps)
            sample.gt_instance_labels = InstanceData(keypoint_weights=weight)
        return inputs, samples
