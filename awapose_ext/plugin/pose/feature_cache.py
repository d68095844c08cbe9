"""Computing a frozen backbone's features once for each crop."""

import copy
from typing import Any

import torch
from torch import Tensor

from awapose_ext.plugin.pose.dinov2 import DINOv2
from awapose_ext.plugin.pose.token_head import TokenHeatmapHead
from awapose_ext.plugin.pose.transforms import RepeatedViews


class FeatureCache:
    """Stands in for `extract_feat`, in validation too. In training it gives the features in `dtype`.

    A crop is known by a hash of its values, so the cache cannot be stale. Past its budget, features are not kept.
    """

    def __init__(self, model: Any, dtype: torch.dtype | None, budget: int) -> None:
        self.model = model
        self.backbone = model.backbone if dtype is None else copy.deepcopy(model.backbone).to(dtype)
        self.dtype, self.room = dtype or torch.float32, budget
        self.kept: dict[int, Tensor] = {}
        self.factors = torch.zeros(0)

    def _keys(self, images: Tensor) -> list[int]:
        """Sums of products that wrap at 64 bits. Unlike sums of floats, they do not depend on the batch."""
        bits = images.contiguous().view(len(images), -1).view(torch.int64)
        if len(self.factors) != bits.shape[1]:
            random = torch.Generator().manual_seed(0)
            self.factors = (torch.randint(1 << 62, bits.shape[1:], generator=random) * 2 + 1).to(bits.device)
        return (bits * self.factors).sum(dim=1).tolist()

    @classmethod
    def suits(cls, model: Any, dataset: Any) -> bool:
        steps = getattr(getattr(dataset, "pipeline", None), "transforms", ())
        frozen = isinstance(model.backbone, DINOv2) and model.backbone.frozen and not model.with_neck
        return frozen and isinstance(model.head, TokenHeatmapHead) and any(isinstance(s, RepeatedViews) for s in steps)

    @torch.no_grad()
    def __call__(self, images: Tensor) -> tuple[Tensor]:
        keys = self._keys(images)
        new = {key: row for row, key in enumerate(keys) if key not in self.kept}
        found = {}
        if new:
            (maps,) = self.backbone(images[list(new.values())].to(self.dtype))
            found = dict(zip(new, maps.permute(0, 2, 3, 1).cpu(), strict=True))
            if maps.nbytes <= self.room:
                self.room -= maps.nbytes
                self.kept |= found
        features = torch.stack([found[key] if key in found else self.kept[key] for key in keys])
        features = features.to(images.device).permute(0, 3, 1, 2)
        return (features if self.model.training else features.float(),)
