"""What a user of plain MMPose would write in place of one of our pose configs. The other tools compare against it."""

from pathlib import Path
from typing import Any

from mmengine.config import Config

import awapose_ext  # noqa: F401  # its patches are what lets stock MMPose run on this torch


def stock_pipeline(pipeline: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The same augmentation by stock transforms."""
    steps: list[dict[str, Any]] = [dict(type="LoadImage")]
    for step in pipeline:
        if step["type"] == "LoadCrop":
            if step.get("flip_prob"):
                steps.insert(2, dict(type="RandomFlip", prob=step["flip_prob"]))
            codec = step["codec"]
            steps.append(
                dict(type="TopdownAffine", input_size=codec["input_size"], use_udp=codec["type"] == "UDPHeatmap")
            )
        else:
            steps.append(step)
    return steps


def stock_config(path: Path, options: dict[str, Any] | None = None) -> Config:
    """The config in float32 with stock pipelines and sampler. Only the reading of the labels is still ours."""
    config = Config.fromfile(path)
    config.merge_from_dict({**(options or {}), "fast": False})
    if config.default_scope == "mmpose":
        config.train_dataloader.sampler = dict(type="DefaultSampler", shuffle=True)
        for loader in (config.train_dataloader, config.val_dataloader, config.test_dataloader):
            loader.dataset.pipeline = stock_pipeline(loader.dataset.pipeline)
    return config
