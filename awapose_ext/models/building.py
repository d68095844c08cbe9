"""Building stock models from a checkpoint's own config, which is data and must not get to run anything."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mmengine.config import Config, ConfigDict
from mmengine.logging import MMLogger
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import DefaultScope, Registry
from torch import nn
from torch.overrides import TorchFunctionMode

from awapose_ext.errors import InputError, some
from awapose_ext.plugin.checkpoints import Checkpoint, embedded_config, published_config

_SCOPES = ("mmpose", "mmdet", "mmpretrain")
_REGISTRIES = {"mmpose": ("MODELS", "KEYPOINT_CODECS"), "mmdet": ("MODELS", "TASK_UTILS", "TRANSFORMS")}
_OPS = {"nms", "soft_nms", "RoIAlign", "SimpleRoIAlign", "RoIPool", "DeformRoIPoolPack", "ModulatedDeformRoIPoolPack"}
"""`type`s that mmcv looks up among its ops, the first two with `eval`."""
_NOT_FOR_INFERENCE = {"init_cfg", "pretrained", "metainfo", "batch_augments", "_scope_"}
"""Keys that fetch weights, name files to run, or serve only training."""
_RUN_THEIR_ARGUMENTS = {
    "CameraMotionCompensation",
    "DWPoseDistiller",
    "KnowledgeDistillationSingleStageDetector",
    "LAD",
}
"""Registered classes that `eval` a string, or run or load a file that the config names."""


def read_config(checkpoint: Checkpoint, source: object, file: str | Path | None, scope: str) -> tuple[dict, bool]:
    """The model's config, and whether it is trusted: a file that the user chose, or the zoo's installed one, is run."""
    if file is None:
        if config := published_config(checkpoint, source, scope):
            return config, True
        if (config := embedded_config(checkpoint, source)) is None:
            raise InputError(
                f"{source}: holds no MMEngine config, and is not in {scope}'s model index; give the model's config "
                f"file with --{'pose' if scope == 'mmpose' else 'detector'}-config"
            )
        return config, False
    return read_config_file(file), True


def read_config_file(file: str | Path) -> dict[str, Any]:
    try:
        return dict(Config.fromfile(str(file)).to_dict())
    except Exception as error:  # a program can fail in any way
        raise InputError(f"{file}: cannot be loaded as a config: {type(error).__name__}: {error}") from None


def _require_mmpretrain(source: object) -> None:
    if find_spec("mmpretrain") is None:
        raise InputError(f"{source}: its backbone is mmpretrain's, as ViTPose's is; pip install mmpretrain==1.2.0")


@cache
def _registered(scope: str) -> frozenset[str]:
    if scope == "mmpretrain":  # its backbones, but for the one that has timm load any file or hub model
        return frozenset(import_module("mmpretrain.models.backbones").__all__) - {"TIMMBackbone"}
    import_module("mmcv.cnn")
    names = set(_OPS)
    for title in _REGISTRIES[scope]:
        registry: Registry | None = getattr(import_module(f"{scope}.registry"), title)
        while registry is not None:
            registry.import_from_location()
            names |= registry.module_dict.keys()
            registry = registry.parent
    return frozenset(names - _RUN_THEIR_ARGUMENTS)


def for_inference(node: Any, scope: str, source: object, trusted: bool) -> Any:
    """A copy of part of a config without training's keys. Untrusted, every `type` must be a stock or a plugin name.

    MMEngine would import a `type` that it does not know.
    """
    if isinstance(node, list | tuple):
        return type(node)(for_inference(item, scope, source, trusted) for item in node)
    if not isinstance(node, Mapping):
        return node
    if (own := node.get("_scope_")) in tuple(_REGISTRIES):
        scope = str(own)
    prefix, _, name = str(node.get("type")).rpartition(".")
    if prefix == "mmpretrain":
        _require_mmpretrain(source)
    owner = scope if prefix in ("", "mmengine") else prefix
    if not trusted and "type" in node and (owner not in _SCOPES or name not in _registered(owner)):
        raise InputError(
            f"{source}: its config names the type {str(node['type'])[:80]!r}, which is not a component that "
            f"{scope} can safely build. If you trust the model, give its config file as well."
        )
    dropped = _NOT_FOR_INFERENCE - {"_scope_"} if trusted or own == scope else _NOT_FOR_INFERENCE
    kept = {key: value for key, value in node.items() if key not in dropped}
    return {key: for_inference(value, scope, source, trusted) for key, value in kept.items()}


def test_pipeline(config: Mapping[str, Any]) -> list[dict[str, Any]]:
    dataset = (config.get("test_dataloader") or config["val_dataloader"])["dataset"]
    while not dataset.get("pipeline"):  # a wrapper, such as ConcatDataset
        dataset = dataset["datasets"][0] if "datasets" in dataset else dataset["dataset"]
    return list(dataset["pipeline"])


@contextmanager
def building(scope: str, source: object) -> Iterator[None]:
    """Build under a scope, and leave the process's own as it was, so that pose models and detectors can share it."""
    logger = MMLogger.get_current_instance()
    level = logger.level
    logger.setLevel(logging.ERROR)  # it writes to standard output
    try:
        with DefaultScope.overwrite_default_scope(scope):
            yield
    except InputError:
        raise
    except Exception as error:  # a config's values can make any constructor fail in any way
        raise InputError(f"{source}: {scope} cannot build its model: {type(error).__name__}: {error}") from None
    finally:
        logger.setLevel(level)


def check_top_down(model: Mapping[str, Any], source: object, trusted: bool) -> None:
    """A trusted config may name the user's own subclass."""
    kind = str(model["type"])
    if not (kind.endswith("TopdownPoseEstimator") or (trusted and "head" in model and "Bottom" not in kind)):
        raise InputError(f"{source}: is a {kind[:80]}; expected a top-down pose model from MMPose")
    if "3D" in str((model["head"].get("decoder") or {}).get("type")) or "Lifter" in kind:
        raise InputError(f"{source}: estimates keypoints in 3D; expected a 2D top-down model")


def build_untrained(scope: str, config: Mapping[str, Any]) -> nn.Module:
    """Call it inside `building`."""
    return revert_sync_batchnorm(import_module(f"{scope}.registry").MODELS.build(ConfigDict(config)))


class _NoRandomWeights(TorchFunctionMode):
    """Drawing weights that a checkpoint is about to replace is most of the time that building takes."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return kwargs["tensor"] if function is nn.init.kaiming_uniform_ else function(*args, **(kwargs or {}))


def build_model(scope: str, config: Mapping[str, Any], checkpoint: Checkpoint, source: object) -> Any:
    """The model with all of its weights, in evaluation mode. Call it inside `building`."""
    with _NoRandomWeights():
        model = build_untrained(scope, config)
    try:
        missing = model.load_state_dict(checkpoint["state_dict"], strict=False).missing_keys
    except RuntimeError as error:
        raise InputError(f"{source}: its weights do not fit the config: {str(error).splitlines()[1].strip()}") from None
    if missing := [key for key in missing if not key.endswith("num_batches_tracked")]:
        raise InputError(f"{source}: its weights do not fit the config: it lacks {some(missing, 3)}")
    model.eval()
    return model.requires_grad_(False)
