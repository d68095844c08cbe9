"""Checkpoints of every age, brought to one layout, and what they say about their skeleton."""

from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from awapose_ext.compat import safe_loading
from awapose_ext.errors import InputError
from awapose_ext.formats.config_text import parse_config
from awapose_ext.formats.files import FORMAT_VERSION_KEY, check_version, replacing
from awapose_ext.plugin import zoo
from awapose_ext.skeletons import AP10K, AWA, COCO, JRDB, Skeleton

Checkpoint = dict[str, Any]
VERSION = 1
HEAD = ("head.final_layer.weight", "head.final_layer.bias")
"""The last convolution: one row for each keypoint."""
BOX_GROWTH = "box_growth"
"""In `meta`: see `search.box_growth`. None for a model of whole images."""
TRAINED_ON = "trained_on"
"""In `meta`: the `content_hash` of each photo that it was trained on."""
_AUTHORS = "awa_authors"
_DATASET_TYPES = {
    "AwAPoseDataset": AWA,
    "JRDBPoseDataset": JRDB,
    "CocoDataset": COCO,
    "TopDownCocoDataset": COCO,
    "AP10KDataset": AP10K,
    "AnimalAP10KDataset": AP10K,
}


def read_checkpoint(source: str | Path) -> Checkpoint:
    checkpoint = safe_loading.load(source)
    normalise(checkpoint, source)
    return checkpoint


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    stamp(checkpoint)
    with replacing(path) as draft, draft.open("wb") as file:
        try:
            torch.save(checkpoint, file)
        except RuntimeError as error:  # how torch passes on a failed write
            raise error.__context__ or error from None


def stamp(checkpoint: Checkpoint) -> None:
    checkpoint["meta"]["awapose_ext"] = {FORMAT_VERSION_KEY: VERSION}


def _is_weights(value: object) -> bool:
    return isinstance(value, dict) and any(isinstance(item, Tensor) for item in value.values())


def normalise(checkpoint: Any, source: object) -> None:
    """Give a loaded checkpoint a `meta` and a `state_dict` under MMPose 1.x's names, in place.

    It may be MMEngine's, MMPose 0.x's, a bare state dict, or one of the three layouts of the AwA-Pose authors' code.
    """
    holders = [checkpoint.get(key) for key in ("best_state_dict", "state_dict")] if isinstance(checkpoint, dict) else []
    weights = next((holder for holder in (*holders, checkpoint) if _is_weights(holder)), None)
    if weights is None:
        raise InputError(f"{source}: holds no model weights")
    state: Any = OrderedDict((str(key).removeprefix("module."), value) for key, value in weights.items())
    original_hrnet = "final_layer.weight" in state and "conv1.weight" in state
    if original_hrnet:
        state = OrderedDict(
            (("head." if k.startswith("final_layer.") else "backbone.") + k, v) for k, v in state.items()
        )
    state = OrderedDict((key.replace("keypoint_head.", "head.", 1), value) for key, value in state.items())
    if isinstance(versions := getattr(weights, "_metadata", None), dict) and not original_hrnet:
        state._metadata = versions
    if weights is checkpoint:
        checkpoint.clear()
    checkpoint.pop("best_state_dict", None)
    checkpoint["state_dict"] = state
    if not isinstance(checkpoint.get("meta"), dict):
        checkpoint["meta"] = {}
    if isinstance(ours := checkpoint["meta"].get("awapose_ext"), dict):
        check_version(ours.get(FORMAT_VERSION_KEY), VERSION, source)
    if original_hrnet and len(state[HEAD[0]]) == len(AWA):
        checkpoint["meta"][_AUTHORS] = True


def trained_on(checkpoint: Checkpoint) -> frozenset[str]:
    meta = checkpoint.get("meta")
    hashes = meta.get(TRAINED_ON) if isinstance(meta, dict) else None
    return frozenset(map(str, hashes)) if isinstance(hashes, list) else frozenset()


def is_awa_authors(checkpoint: Checkpoint) -> bool:
    return _AUTHORS in checkpoint["meta"]


def published_config(checkpoint: Checkpoint, source: object, package: str) -> dict[str, Any] | None:
    """The installed config of a checkpoint from that package's zoo. One that we wrote is none, whatever its name."""
    model = None if "awapose_ext" in checkpoint["meta"] else zoo.recognise(package, source)
    return zoo.zoo_config(model) if model else None


def embedded_config(checkpoint: Checkpoint, source: object) -> dict[str, Any] | None:
    """The 1.x config that the checkpoint holds, as plain values. Nothing in it has been run or imported."""
    text = checkpoint["meta"].get("cfg")
    return None if text is None else parse_config(text, source)


def skeleton_of_config(config: dict[str, Any]) -> Skeleton | None:
    """From a 0.x config's `dataset_info`, or from a stock data set that takes no other meta-info."""
    info = config.get("dataset_info")
    if isinstance(info, dict) and "keypoint_info" in info:
        from mmpose.datasets.datasets.utils import parse_pose_metainfo

        return Skeleton.from_dataset_meta(parse_pose_metainfo({k: v for k, v in info.items() if k != "from_file"}))
    dataset = config.get("train_dataloader", {}).get("dataset") or config.get("data", {}).get("train") or {}
    return None if "metainfo" in dataset else _DATASET_TYPES.get(dataset.get("type", ""))


def skeleton_of(checkpoint: Checkpoint, source: object) -> Skeleton | None:
    """The skeleton of a normalised checkpoint's head, or None if nothing establishes it. A channel count never does."""
    meta = checkpoint["meta"]
    try:
        if "keypoint_id2name" in (meta.get("dataset_meta") or {}):
            return Skeleton.from_dataset_meta(meta["dataset_meta"])
        if is_awa_authors(checkpoint):
            return AWA
        if config := published_config(checkpoint, source, "mmpose"):
            return skeleton_of_config(config) or Skeleton.from_dataset_meta(zoo.dataset_meta(config))
        text = meta.get("cfg") or meta.get("config")  # as 1.x and 0.x call it
        try:
            return skeleton_of_config(parse_config(text, source)) if text else None
        except InputError:
            return None
    except (TypeError, ValueError, LookupError, AttributeError, AssertionError) as error:
        raise InputError(f"{source}: the keypoint list inside it is damaged ({error})") from None
