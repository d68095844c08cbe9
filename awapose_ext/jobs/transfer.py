"""`NearestMatchInitHook`'s conversion, done to a file."""

from pathlib import Path

import torch
from mmengine.config import Config

from awapose_ext.errors import InputError
from awapose_ext.formats.skeleton_file import load_skeleton
from awapose_ext.plugin.checkpoints import (
    Checkpoint,
    embedded_config,
    published_config,
    read_checkpoint,
    write_checkpoint,
)
from awapose_ext.plugin.pose import nearest_match
from awapose_ext.skeletons import Correspondence

_FRESH_DEVIATION = 0.001
"""`HeatmapHead` starts its weights from a normal distribution of this width, and its biases from 0."""


def transfer(
    source: str, to: str, out: Path, *, table: Path | None = None, stated: str | None = None
) -> Correspondence:
    """Write the checkpoint with a head for the skeleton `to`. `stated` is its own, if it does not say."""
    target, checkpoint = load_skeleton(to), read_checkpoint(source)
    skeleton = nearest_match.establish_skeleton(checkpoint, source, stated, "--from")
    weight, bias = nearest_match.last_layer(checkpoint, skeleton, source)
    correspondence = nearest_match.correspond(skeleton, target, None if skeleton.same_keypoints(target) else table)
    noise = torch.randn(len(target), *weight.shape[1:], generator=torch.Generator().manual_seed(0))
    fresh = (noise * _FRESH_DEVIATION, torch.zeros(len(target)))
    layer = [nearest_match.matched_rows(*pair, correspondence) for pair in zip((weight, bias), fresh, strict=True)]
    nearest_match.replace_head(checkpoint, layer, target)
    _set_channels(checkpoint, len(target), source)
    checkpoint["meta"].pop("config", None)  # a 0.x config, which names the old keypoints
    write_checkpoint(out, checkpoint)
    return correspondence


def _set_channels(checkpoint: Checkpoint, count: int, source: str) -> None:
    """Keep the config inside true of the new head, so that the file can be used without another."""
    if (config := published_config(checkpoint, source, "mmpose") or embedded_config(checkpoint, source)) is None:
        return
    try:
        config["model"]["head"]["out_channels"] = count
        config["model"].get("test_cfg", {}).pop("output_keypoint_indices", None)
        checkpoint["meta"]["cfg"] = Config(config).pretty_text
    except (LookupError, TypeError, SyntaxError):
        raise InputError(f"{source}: the config inside it has no `model.head`, or is damaged") from None
