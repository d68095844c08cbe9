"""The network of any top-down config file, for another number of keypoints."""

import ast
from pathlib import Path
from typing import Any

from awapose_ext.compat.zoo_configs import update_backbone
from awapose_ext.errors import InputError
from awapose_ext.models.building import build_untrained, building, check_top_down, for_inference, read_config_file
from awapose_ext.preparation.config_file import OwnNetwork


def _set_keypoints(model: dict[str, Any], count: int) -> None:
    head = model["head"].get("pose_cfg", model["head"])
    key = "num_joints" if "num_joints" in head else "out_channels"
    per_keypoint = 3 if head["decoder"].get("heatmap_type") == "combined" else 1  # a heatmap and two offsets
    if model["backbone"].get("out_channels") == head.get("in_channels") == head[key]:  # CPM's stages give heatmaps
        model["backbone"]["out_channels"] = head["in_channels"] = count
    head[key] = count * per_keypoint
    model["test_cfg"].pop("output_keypoint_indices", None)


def _targets(config: dict[str, Any]) -> dict[str, Any] | None:
    dataset = (config.get("train_dataloader") or {}).get("dataset") or {}
    return next((step for step in dataset.get("pipeline", ()) if step["type"].endswith("GenerateTarget")), None)


def own_network(file: Path, keypoint_count: int) -> OwnNetwork:
    """It is built once, so that a fault shows now. The config's data and schedule are not used."""
    config = read_config_file(file)
    with building("mmpose", file):
        check_top_down(config["model"], file, trusted=True)
        model = {"test_cfg": {}, **config["model"]}
        update_backbone(model["backbone"])
        _set_keypoints(model, keypoint_count)
        build_untrained("mmpose", for_inference(model, "mmpose", file, trusted=True))
    head = model["head"].get("pose_cfg", model["head"])
    codec, head["decoder"], targets = head["decoder"], None, _targets(config)
    if targets and targets["encoder"] == codec and not targets.get("multilevel"):
        targets = None
    settings = dict(codec=codec, model=model)
    if modules := [name for name in config.get("custom_imports", {}).get("imports", ()) if name != "awapose_ext"]:
        settings["custom_imports"] = dict(imports=["awapose_ext", *modules])
    try:
        ast.literal_eval(repr([settings, targets]))
    except (ValueError, SyntaxError):
        raise InputError(f"{file}: its model holds classes or other objects; name each `type` by a string") from None
    return OwnNetwork(file.name, settings, targets)
