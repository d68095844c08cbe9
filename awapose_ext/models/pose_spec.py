"""Everything about a top-down model but its trunk: how to crop, normalise and decode. An ONNX file carries this."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from awapose_ext import shipped
from awapose_ext.engines.network import Network
from awapose_ext.errors import InputError
from awapose_ext.limits import MAX_CROP_SIDE
from awapose_ext.models.building import build_model, building, check_top_down, for_inference, read_config, test_pipeline
from awapose_ext.plugin.checkpoints import (
    BOX_GROWTH,
    Checkpoint,
    is_awa_authors,
    read_checkpoint,
    skeleton_of,
    skeleton_of_config,
    trained_on,
)
from awapose_ext.skeletons import Skeleton
from awapose_ext.tracking.search import USUAL_GROWTH, checked_growth

_LEAVE_PIXELS_ALONE = {"LoadImage", "PackPoseInputs", "GenerateTarget", "KeypointConverter"}


class PoseSpec(msgspec.Struct, frozen=True):
    """Attributes:
    input_size: The crop's width and height.
    padding: The crop is the box times this, grown to the crop's shape.
    udp: Whether the crop is unbiased, with its corners on the centres of its corner pixels.
    mean, std: Per channel, on a scale of 0 to 255, in the order that the network takes: RGB or else BGR.
    head, test_cfg: MMPose's configs for these.
    """

    skeleton: Skeleton
    input_size: tuple[int, int]
    padding: float
    udp: bool
    rgb: bool
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    head: dict[str, Any]
    test_cfg: dict[str, Any]

    def __post_init__(self) -> None:
        if not all(0 < side <= MAX_CROP_SIDE for side in self.input_size):
            raise ValueError(f"its input size is {self.input_size}; the limit is {MAX_CROP_SIDE:,} a side")


@dataclass(frozen=True)
class Training:
    """What a model says of its training: its `PoseEstimator.box_growth`, and the `content_hash` of each photo."""

    box_growth: float | None
    photos: frozenset[str]


def _crop(pipeline: list[dict[str, Any]], source: object) -> dict[str, Any]:
    crop: dict[str, Any] = {}
    for step in pipeline:
        name = step["type"].removeprefix("mmpose.")
        if name == "GetBBoxCenterScale":
            crop.update(padding=step.get("padding", 1.25))
        elif name == "TopdownAffine":
            crop.update(input_size=tuple(step["input_size"]), udp=step.get("use_udp", False))
        elif name == "LoadCrop":
            crop.update(input_size=tuple(step["codec"]["input_size"]), udp=step["codec"]["type"] == "UDPHeatmap")
        elif name not in _LEAVE_PIXELS_ALONE:
            raise InputError(f"{source}: its test pipeline has {name}, which is not a step of a 2D top-down model")
    return crop


def _skeleton(config: dict[str, Any], source: object, trusted: bool) -> Skeleton:
    """For a checkpoint that does not name its keypoints."""
    from mmengine.config import Config
    from mmpose.apis.inference import dataset_meta_from_config

    if skeleton := skeleton_of_config(config):
        return skeleton
    if trusted and (meta := dataset_meta_from_config(Config(config))):
        return Skeleton.from_dataset_meta(meta)
    raise InputError(
        f"{source}: does not name its keypoints; give a config file whose data set does, with --pose-config"
    )


def _box_growth(checkpoint: Checkpoint, config: Mapping[str, Any]) -> float | None:
    if BOX_GROWTH in checkpoint["meta"]:
        return checked_growth(checkpoint["meta"][BOX_GROWTH])
    data = config.get("data")
    may_be_whole = isinstance(data, dict) and data.get("boxes") in ("image", "auto")
    return None if may_be_whole or is_awa_authors(checkpoint) else USUAL_GROWTH


def load_pose_network(source: str | Path, config_file: str | Path | None) -> tuple[Network, PoseSpec, str, Training]:
    """A checkpoint's network, its spec, a text that stands for its structure, and what it was trained on."""
    checkpoint = read_checkpoint(source)
    if config_file is None and is_awa_authors(checkpoint):
        config_file = shipped.config_path("awa/hrnet-w48.py")
    config, trusted = read_config(checkpoint, source, config_file, "mmpose")
    with building("mmpose", source):
        check_top_down(config["model"], source, trusted)
        settings: Mapping[str, Any] = for_inference(config["model"], "mmpose", source, trusted)
        model = build_model("mmpose", settings, checkpoint, source)
        preprocessor = settings["data_preprocessor"]
        spec = PoseSpec(
            skeleton=skeleton_of(checkpoint, source) or _skeleton(config, source, trusted),
            rgb=bool(preprocessor.get("bgr_to_rgb") or preprocessor.get("rgb_to_bgr")),
            mean=tuple(preprocessor.get("mean") or (0, 0, 0)),  # type: ignore[arg-type]
            std=tuple(preprocessor.get("std") or (1, 1, 1)),  # type: ignore[arg-type]
            head=settings["head"].get("pose_cfg", settings["head"]),  # VisPredictHead wraps the head that we need
            test_cfg={**(settings.get("test_cfg") or {}), "output_heatmaps": False},
            **_crop(test_pipeline(config), source),
        )
    training = Training(_box_growth(checkpoint, config), trained_on(checkpoint))
    return Network(model, getattr(model.head, "pose_head", model.head)), spec, repr(settings), training
