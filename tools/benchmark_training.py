"""One side of one of the benchmark's training rows. `who` is 'stock' or 'ours'."""

import json
import subprocess
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from benchmark_sides import Timing

from awapose_ext import shipped
from awapose_ext.allocator import keep_freed_memory


def _config(work: Path, name: str, who: str, options: dict[str, Any]) -> Any:
    from mmengine.config import Config
    from stock import stock_config

    data = {"data.root": str(work / "awa"), "data.protocol": None}
    if name.startswith("jrdb"):
        data = {"data.root": str(work / "jrdb"), "data.training": "people-20"}
    if who == "stock":
        return stock_config(shipped.config_path(name), data | options)
    config = Config.fromfile(shipped.config_path(name))
    config.merge_from_dict(data | options)
    return config


def training_input(work: Path, who: str, name: str, options: dict[str, Any], share: float = 1) -> Timing:
    """Core-seconds a sample, from the file to the batch with its heatmaps, in a first epoch and in a later one.

    The cache has room for this `share` of the photos' bytes.
    """
    import torch
    from mmengine.registry import init_default_scope
    from mmengine.runner import Runner
    from mmpose.registry import MODELS

    from awapose_ext.plugin.pose.fast_input import speed_up_input

    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    init_default_scope("mmpose")
    config = _config(work, name, who, {"train_dataloader.num_workers": 0, **options})
    loader, preprocessor = (
        Runner.build_dataloader(config.train_dataloader, 0),
        MODELS.build(config.model.data_preprocessor),
    )
    if who == "ours":
        keep_freed_memory()
        needed = sum(3 * int(np.prod(image["labelled_size"])) + 1 for image in loader.dataset.images.values())
        speed_up_input(loader, preprocessor, round(share * needed))
    seconds = {}
    for epoch in ("first epoch", "later epochs"):
        started = time.process_time()
        for batch in loader:
            for draw_targets in preprocessor.batch_augments or ():
                draw_targets(batch["inputs"][0], batch["data_samples"])
        seconds[epoch] = (time.process_time() - started) / len(loader.dataset)
    return Timing(seconds)


def training(work: Path, who: str, name: str, batch: int, steps: int, options: dict[str, Any]) -> Timing:
    """Seconds an image under `mim train`: the median of the last half of the steps that it logs."""
    config = _config(
        work, name, who, {"train_dataloader.batch_size": batch, "model.backbone.init_cfg": None, **options}
    )
    config.train_cfg = dict(type="IterBasedTrainLoop", max_iters=steps)
    config.train_dataloader.sampler = dict(type="InfiniteSampler", shuffle=True)
    config.val_cfg = config.val_dataloader = config.val_evaluator = config.default_hooks.checkpoint = None
    config.param_scheduler = dict(type="ConstantLR", factor=0.01, by_epoch=False)
    config.default_hooks.logger.interval, config.log_processor = 1, dict(window_size=1, by_epoch=False)
    folder = work / f"training-{time.time_ns()}"
    folder.mkdir()
    config.dump(folder / "config.py")
    started = time.perf_counter()
    command = [
        *shipped.mim_command(),
        "train",
        config.default_scope,
        str(folder / "config.py"),
        "--work-dir",
        str(folder),
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stdout[-2000:] + result.stderr[-4000:])
    elapsed = time.perf_counter() - started
    times = [json.loads(line)["time"] for line in next(folder.glob("*/vis_data/scalars.json")).read_text().splitlines()]
    step = float(np.median(times[len(times) // 2 :]))
    return Timing({"": step / batch}, elapsed - step * (steps - 1))
