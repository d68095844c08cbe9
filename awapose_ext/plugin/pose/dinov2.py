"""DINOv2 as a backbone: timm's vision transformer with registers."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import torch
from mmengine.model import BaseModule
from mmpose.registry import MODELS
from torch import Tensor

from awapose_ext.errors import InputError
from awapose_ext.plugin.hub import hub_weights

PATCH = 14
_ADVICE = (
    "Then give `--cfg-options model.backbone.init_cfg.checkpoint=FOLDER`. "
    "Or do without: `awapose prepare custom --model tiny` needs no download."
)


@MODELS.register_module()
class DINOv2(BaseModule):
    """Gives one (N, C, H / 14, W / 14) map: the normalised outputs of `layers`, side by side.

    Args:
        codec: The config of the head's codec, which sets the crop's size.
        layers: Blocks, counted from 0. Those after the last of them are left out.
        frozen: Train none of it. Fast training then computes each crop's features once.
        init_cfg: `dict(type="Pretrained", checkpoint=...)`, with hub://OWNER/MODEL or a folder that has a copy of that
            model's files.
    """

    def __init__(
        self,
        codec: Mapping[str, Any],
        size: Literal["small", "base", "large"] = "small",
        layers: Sequence[int] = (8, 11),
        frozen: bool = True,
        drop_path_rate: float = 0.0,
        init_cfg: dict[str, Any] | None = None,
    ) -> None:
        from timm.models import vision_transformer  # it takes a second, which other models need not wait

        super().__init__(init_cfg)
        width, height = codec["input_size"]
        if width % PATCH or height % PATCH:
            raise InputError(f"codec.input_size is {width} x {height}; DINOv2 needs multiples of {PATCH}")
        if size not in ("small", "base", "large"):
            raise InputError(f"DINOv2's size is {size!r}; expected small, base or large")
        self.layers, self.frozen, self.grid = sorted(layers), frozen, (height // PATCH, width // PATCH)
        self.vit = getattr(vision_transformer, f"vit_{size}_patch14_reg4_dinov2")(
            img_size=(height, width), depth=self.layers[-1] + 1, drop_path_rate=drop_path_rate
        )
        self.vit.requires_grad_(not frozen)

    def init_weights(self) -> None:
        from timm.models.vision_transformer import checkpoint_filter_fn

        if self.init_cfg is None:
            return
        source = self.init_cfg["checkpoint"]
        try:
            weights = checkpoint_filter_fn(hub_weights(source, _ADVICE), self.vit)  # fits the positions to our size
            self.vit.load_state_dict({key: weights[key] for key in self.vit.state_dict()})
        except (KeyError, RuntimeError):
            raise InputError(f"{source}: is not timm's DINOv2 with registers, of this size") from None

    def train(self, mode: bool = True) -> "DINOv2":
        super().train(mode and not self.frozen)
        return self

    def forward(self, images: Tensor) -> tuple[Tensor]:
        slow_kernel = images.device.type == "cpu" and (
            images.dtype != torch.float32 or torch.is_autocast_enabled("cpu")
        )
        for (
            block
        ) in self.vit.blocks:  # on a CPU, torch's fused attention is three times slower in 16 bits than two products
            block.attn.fused_attn = not slow_kernel
        tokens = self.vit.forward_intermediates(
            images, self.layers, norm=True, output_fmt="NLC", intermediates_only=True
        )
        joined = torch.cat(tokens, dim=-1)
        return (joined.reshape(-1, *self.grid, joined.shape[-1]).permute(0, 3, 1, 2),)
