"""Dropout that follows the size of the data set."""

from typing import Any

from mmengine.hooks import Hook
from mmpose.registry import HOOKS

from awapose_ext.plugin.fast_training import bare_model
from awapose_ext.plugin.sized_epochs import scaled


@HOOKS.register_module()
class SizedDropoutHook(Hook):
    """Sets a `TokenHeatmapHead`'s dropout, which is `rate` for a set of 100 and falls with this `power` of its size."""

    def __init__(self, rate: float, power: float) -> None:
        self.rate, self.power = rate, power

    def before_train(self, runner: Any) -> None:
        if hasattr(body := getattr(bare_model(runner).head, "body", None), "dropout"):
            body.dropout = min(scaled(self.rate, -self.power, len(runner.train_dataloader.dataset)), 0.4)  # type: ignore[union-attr]
