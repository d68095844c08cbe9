"""Checkpoints that survive a kill at any moment."""

from pathlib import Path
from typing import Any

from mmengine.hooks import CheckpointHook
from mmengine.registry import HOOKS

from awapose_ext.formats.files import check_writable
from awapose_ext.plugin.checkpoints import stamp


@HOOKS.register_module()
class SafeCheckpointHook(CheckpointHook):
    """`CheckpointHook` for a local folder and one `save_best` score, with these differences.

    - The best checkpoint is removed only once a better one has been saved.
    - A resumed run repeats the validation that may have been cut short, so it cannot end without a best checkpoint.
    - A resumed run removes only files in its own folder, not in the one that the checkpoint was copied from.
    - Checkpoints carry a format version.
    """

    best_ckpt_path: Any

    def before_train(self, runner: Any) -> None:
        super().before_train(runner)
        check_writable(Path(self.out_dir))
        if getattr(self, "best_ckpt_path", None):
            own = Path(self.out_dir, Path(self.best_ckpt_path).name)
            self.best_ckpt_path = str(own) if own.name.startswith("best_") and own.is_file() else None
            if self.best_ckpt_path is None:  # or a run in a new folder might never beat it, and save no best
                runner.message_hub.pop_info("best_score")
        loop, epoch = runner.train_loop, runner.epoch
        if self.by_epoch and epoch and runner.val_loop is not None and epoch >= loop.val_begin:  # noqa: SIM102
            if epoch % loop.val_interval == 0 or epoch == runner.max_epochs:
                runner.val_loop.run()

    def after_train(self, runner: Any) -> None:
        super().after_train(runner)
        if runner.rank == 0:
            for draft in Path(self.out_dir).glob(".*.pth.partial"):  # from a run that was killed
                draft.unlink(missing_ok=True)

    def before_save_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        stamp(checkpoint)

    def _save_best_checkpoint(self, runner: Any, metrics: dict[str, float]) -> None:
        previous, self.best_ckpt_path = getattr(self, "best_ckpt_path", None), None
        super()._save_best_checkpoint(runner, metrics)
        if self.best_ckpt_path is None:
            self.best_ckpt_path = previous
        elif previous not in (None, self.best_ckpt_path) and runner.rank == 0:
            Path(previous).unlink(missing_ok=True)
