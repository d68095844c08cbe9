"""A checkpoint remembers the photos that it was trained on, so that scoring it on one of them is reported."""

from pathlib import Path
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import BaseLoop
from mmpose.registry import HOOKS

from awapose_ext.formats.ledger import content_hash
from awapose_ext.plugin.checkpoints import TRAINED_ON, Checkpoint, trained_on
from awapose_ext.plugin.pose.datasets import PreparedPoseDataset


def _hashes(dataset: Any) -> dict[int, str]:
    """By image id. A photo that is missing is reported when its turn comes."""
    if not isinstance(dataset, PreparedPoseDataset):
        return {}
    paths = {i: Path(dataset.images[i]["img_path"]) for i in dict.fromkeys(dataset.poses.image_ids.tolist())}
    return {i: content_hash(path) for i, path in paths.items() if path.is_file()}


@HOOKS.register_module()
class TrainingPhotosHook(Hook):
    """A photo is known by its file's content, under any name. A model also remembers those of the one it began as."""

    def __init__(self) -> None:
        self.inherited: frozenset[str] = frozenset()
        self.own: frozenset[str] | None = None

    def after_load_checkpoint(self, runner: Any, checkpoint: Checkpoint) -> None:
        self.inherited = trained_on(checkpoint)
        for loop in (runner._val_loop, runner._test_loop) if self.inherited else ():
            if isinstance(loop, BaseLoop) and "labels" in (meta := loop.evaluator.dataset_meta or {}):
                hashes = _hashes(loop.dataloader.dataset)
                meta["labels"]["trained_on"] = dict.fromkeys(i for i in hashes if hashes[i] in self.inherited)

    def before_save_checkpoint(self, runner: Any, checkpoint: Checkpoint) -> None:
        if self.own is None:
            self.own = frozenset(_hashes(runner.train_dataloader.dataset).values())
        checkpoint["meta"][TRAINED_ON] = sorted(self.inherited | self.own)
