"""The network of any top-down config file or checkpoint, for another number of keypoints."""

import ast
from pathlib import Path
from typing import Any

from awapose_ext.compat.downloads import file_name
from awapose_ext.compat.zoo_configs import update_backbone
from awapose_ext.errors import InputError
from awapose_ext.models.building import build_untrained, building, check_top_down, for_inference, read_config_file
from awapose_ext.plugin.checkpoints import embedded_config, is_awa_authors, published_config, read_checkpoint
from awapose_ext.preparation.config_file import OwnNetwork
from awapose_ext.shipped import config_path

_TINY_CHANNELS = 16


def _set_keypoints(model: dict[str, Any], count: int) -> None:
    head = model["head"].get("pose_cfg", model["head"])
    key = "num_joints" if "num_joints" in head else "out_channels"
    per_keypoint = 3 if head["decoder"].get("heatmap_type") == "combined" else 1  # a heatmap and two offsets
    if model["backbone"].get("out_channels") == head.get("in_channels") == head[key]:  # CPM's stages give heatmaps
        model["backbone"]["out_channels"] = head["in_channels"] = count
    head[key] = count * per_keypoint
    for loss in head["loss"] if isinstance(head.get("loss"), list) else [head.get("loss") or {}]:
        if "OHKM" in loss.get("type", ""):  # it learns from the worst few keypoints, by default eight
            loss["topk"] = min(loss.get("topk", 8), count)
    model["test_cfg"].pop("output_keypoint_indices", None)


def _targets(config: dict[str, Any], codec: dict[str, Any]) -> dict[str, Any] | None:
    """The arguments of the step that makes the targets, unless it takes the codec alone."""
    dataset = (config.get("train_dataloader") or {}).get("dataset") or {}
    step = next((step for step in dataset.get("pipeline", ()) if step["type"].endswith("GenerateTarget")), None)
    if step is None or (step["encoder"] == codec and not step.get("multilevel")):
        return None
    return dict(encoder=step["encoder"], multilevel=bool(step.get("multilevel")))


def _recipe(backbone: dict[str, Any]) -> str:
    if backbone["type"] == "DINOv2":
        return "dinov2" if backbone.get("frozen", True) else "dinov2-base"
    tiny = backbone["type"] == "HRNet" and backbone["extra"]["stage1"]["num_channels"][0] <= _TINY_CHANNELS
    return "tiny" if tiny else "w48"


def _network(config: dict[str, Any], source: str | Path, trusted: bool, keypoint_count: int) -> OwnNetwork:
    """It is built once, so that a fault shows now. The config's data and schedule are not used."""
    with building("mmpose", source):
        check_top_down(config["model"], source, trusted)
        model = {"test_cfg": {}, **config["model"]}
        update_backbone(model["backbone"])
        _set_keypoints(model, keypoint_count)
        build_untrained("mmpose", checked := for_inference(model, "mmpose", source, trusted))
        model = model if trusted else checked  # what is written to a config file will be run
        head = model["head"].get("pose_cfg", model["head"])
        codec, head["decoder"] = head["decoder"], None
        targets = for_inference(_targets(config, codec), "mmpose", source, trusted)
        settings = dict(codec=codec, model=model)
        modules = config.get("custom_imports", {}).get("imports", ()) if trusted else ()
        if others := [name for name in ([modules] if isinstance(modules, str) else modules) if name != "awapose_ext"]:
            settings["custom_imports"] = dict(imports=["awapose_ext", *others])
        recipe = _recipe(model["backbone"])
    try:
        ast.literal_eval(repr([settings, targets]))
    except (ValueError, SyntaxError):
        raise InputError(f"{source}: its model holds classes or other objects; name each `type` by a string") from None
    return OwnNetwork(file_name(source), recipe, settings, targets and dict(targets, type="GenerateTarget"))


def own_network(file: Path, keypoint_count: int) -> OwnNetwork:
    return _network(read_config_file(file), file, True, keypoint_count)


def checkpoint_network(source: str, keypoint_count: int) -> OwnNetwork:
    checkpoint = read_checkpoint(source)
    if is_awa_authors(checkpoint):
        return own_network(config_path("awa/hrnet-w48.py"), keypoint_count)
    if config := published_config(checkpoint, source, "mmpose"):
        return _network(config, source, True, keypoint_count)
    if (config := embedded_config(checkpoint, source)) is None:
        raise InputError(f"{source}: does not say which network it is; name that with --model")
    return _network(config, source, False, keypoint_count)
