"""mmpose 1.3.2's model index misnames some config files, and two ViTPose configs still name mmpretrain's forerunner."""

from pathlib import Path
from typing import Any


def config_file(root: Path, listed: str) -> Path | None:
    """Where the config that an index lists really is, if the package has it."""
    if (root / listed).is_file():
        return root / listed
    return next(root.glob(f"configs/**/{Path(listed).name.replace('--', '-')}"), None)


def update_backbone(backbone: dict[str, Any]) -> None:
    if backbone.get("type") == "mmcls.VisionTransformer":
        backbone.pop("output_cls_token", None)
        backbone.update(type="mmpretrain.VisionTransformer", out_type="featmap")
