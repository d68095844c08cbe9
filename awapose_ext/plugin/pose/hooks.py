"""Hooks that keep a checkpoint's head and the data's skeleton in agreement. Stock loading does not compare them."""

from typing import Any, Literal

import msgspec
import torch
from mmengine.hooks import Hook
from mmengine.runner import BaseLoop, find_latest_checkpoint
from mmpose.registry import HOOKS

from awapose_ext.compat.kept_load_from import first_load_from
from awapose_ext.errors import InputError, some
from awapose_ext.formats.model_index import resolve
from awapose_ext.plugin.checkpoints import BOX_GROWTH, HEAD, Checkpoint, normalise, skeleton_of
from awapose_ext.plugin.fast_training import bare_model
from awapose_ext.plugin.pose import nearest_match
from awapose_ext.plugin.pose.datasets import PosesDataset
from awapose_ext.preparation.data_settings import checked
from awapose_ext.skeletons import Skeleton


class InitSettings(msgspec.Struct, forbid_unknown_fields=True):
    """The `init` block of a config.

    Attributes:
        checkpoint: A path, URL or name in the zoo to start from. Unlike `load_from`, `--resume` does not clear it.
        head: Whether the last convolution starts from its nearest 'match', or at 'random'.
        table: A correspondence file, or the table itself. By default the shipped one, or else equal names.
        source: The checkpoint's skeleton, by name or file, if it does not say so itself.
    """

    checkpoint: str | None = None
    head: Literal["match", "random"] = "match"
    table: str | dict[str, str | list[str]] | None = None
    source: str | None = None


def _is_training(runner: Any) -> bool:
    return isinstance(runner._train_loop, BaseLoop)  # the `train_loop` property would build one


def _data_skeleton(runner: Any) -> Skeleton:
    loop = next(
        each for each in (runner._train_loop, runner._test_loop, runner._val_loop) if isinstance(each, BaseLoop)
    )
    return Skeleton.from_dataset_meta(loop.dataloader.dataset.metainfo)


def _loaded_name(runner: Any) -> str:
    return runner._load_from or (runner._resume and find_latest_checkpoint(runner.work_dir)) or "the checkpoint"


def _check_same(found: Skeleton, runner: Any) -> None:
    wanted = _data_skeleton(runner)
    if not found.same_keypoints(wanted):
        raise InputError(
            f"{_loaded_name(runner)}: its head predicts {found.name!r} ({some(found.keypoints, 3)}), but the data has "
            f"{wanted.name!r} ({some(wanted.keypoints, 3)}). To start training from it, use NearestMatchInitHook with "
            "`init.checkpoint`. To test it, convert it with `awapose transfer`."
        )


@HOOKS.register_module()
class SkeletonCheckHook(Hook):
    """Stop if a head for other keypoints is about to be loaded unconverted, or has another number of channels.

    It also notes in each checkpoint how its training crops were framed, for prediction without a detector.
    """

    priority = "VERY_LOW"

    def before_run(self, runner: Any) -> None:
        skeleton, head = _data_skeleton(runner), bare_model(runner).head
        if type(head).__name__ in ("HeatmapHead", "TokenHeatmapHead") and head.out_channels % len(skeleton):
            raise InputError(
                f"the head has {head.out_channels} channels, but the data has {len(skeleton)} keypoints; "
                f"set model.head.out_channels={len(skeleton)}"
            )

    def after_load_checkpoint(self, runner: Any, checkpoint: Checkpoint) -> None:
        normalise(checkpoint, _loaded_name(runner))
        if found := skeleton_of(checkpoint, _loaded_name(runner)):
            _check_same(found, runner)

    def before_save_checkpoint(self, runner: Any, checkpoint: Checkpoint) -> None:
        if isinstance(dataset := runner.train_dataloader.dataset, PosesDataset):
            checkpoint["meta"][BOX_GROWTH] = dataset.box_growth


@HOOKS.register_module()
class NearestMatchInitHook(Hook):
    """Start training from a checkpoint of another skeleton: each keypoint's last-layer row is its counterparts' mean.

    The checkpoint is `load_from`, or else `checkpoint`. A run that resumes or tests is never converted. The arguments
    are those of `InitSettings`, and default to the config's top-level `init`.
    """

    priority = "HIGHEST"  # EMAHook copies the checkpoint in the same event

    def __init__(self, **settings: Any) -> None:
        self.given = settings
        self.initialising = False
        self.expected: list[torch.Tensor] = []

    def before_run(self, runner: Any) -> None:
        self.settings = checked({**runner.cfg.get("init", {}), **self.given}, InitSettings, "init")
        if not _is_training(runner):
            return
        model = bare_model(runner)
        for part in (model, model.head):
            if "Pretrained" in str(part.init_cfg):
                raise InputError("a `Pretrained` init_cfg would load the head unconverted; use init.checkpoint instead")
        if runner._resume and runner._load_from is None and find_latest_checkpoint(runner.work_dir) is None:
            runner._resume, runner._load_from = False, first_load_from(runner.cfg)
        self.initialising = not runner._resume
        if self.initialising:
            runner._load_from = runner._load_from or (self.settings.checkpoint and resolve(self.settings.checkpoint))
        if runner._resume or runner._load_from:
            model.backbone.init_cfg = None  # do not download weights that are about to be replaced

    def after_load_checkpoint(self, runner: Any, checkpoint: Checkpoint) -> None:
        name, model = _loaded_name(runner), bare_model(runner)
        normalise(checkpoint, name)
        _check_fits(checkpoint, model, name)
        if not self.initialising:
            stated = None if skeleton_of(checkpoint, name) else self.settings.source  # it describes the first source
            _check_same(nearest_match.establish_skeleton(checkpoint, name, stated, "init.source"), runner)
            return
        target, fresh = _data_skeleton(runner), [model.state_dict()[key].cpu() for key in HEAD]
        if self.settings.head == "random":
            self.expected = [tensor.clone() for tensor in fresh]
            runner.logger.info(f"Starting from {name}, with a random last layer")
        else:
            source = nearest_match.establish_skeleton(checkpoint, name, self.settings.source, "init.source")
            self.expected = nearest_match.last_layer(checkpoint, source, name)
            if not source.same_keypoints(target):
                table = nearest_match.correspond(source, target, self.settings.table)
                self.expected = [
                    nearest_match.matched_rows(*pair, table) for pair in zip(self.expected, fresh, strict=True)
                ]
                runner.logger.info(f"Nearest-match head, from {source.name!r} in {name} to {target.name!r}:\n{table}")
            else:
                runner.logger.info(f"{name} already predicts {target.name!r}; its head is loaded as it is")
        nearest_match.replace_head(checkpoint, self.expected, target)

    def before_train(self, runner: Any) -> None:
        state = bare_model(runner).state_dict()
        for key, wanted in zip(HEAD, self.expected, strict=False):
            if not torch.equal(state[key].cpu(), wanted.to(state[key].dtype)):
                raise InputError(f"{_loaded_name(runner)}: the converted {key} did not reach the model")


def _check_fits(checkpoint: Checkpoint, model: Any, name: str) -> None:
    """Stock loading would only warn, and go on with random weights."""
    state, wrong = checkpoint["state_dict"], []
    for key, tensor in model.named_parameters():
        rows = 1 if key in HEAD else 0
        absent = key not in state and key.startswith("backbone.")
        if absent or (key in state and getattr(state[key], "shape", ())[rows:] != tensor.shape[rows:]):
            wrong.append(key)
    if wrong:
        raise InputError(f"{name}: is for another network: {some(wrong, 3)} are absent or have another shape")
