"""One side of one benchmark row. Each runs in a process of its own, so that neither warms anything for the other."""

import json
import resource
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from awapose_ext import shipped
from awapose_ext.allocator import keep_freed_memory


@dataclass
class Timing:
    """Steady seconds for each case, and the seconds from the first import to the first result."""

    seconds: dict[str, float]
    start_up: float | None = None
    megabytes: float = 0


def measure(side: Callable[..., Timing], *args: Any) -> Timing:
    timing = side(*args)
    timing.megabytes = (
        max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)) / 1e3
    )
    return timing


def _best(work: Callable[[], object], seconds: float = 6) -> float:
    """The shortest of as many runs as fit, and of at least two unless one fills the time twice over."""
    times: list[float] = []
    while not times or sum(times) < (2 * seconds if len(times) < 2 else seconds):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def _models(
    work: Path, ours: bool, device: str, pose: str = "pose.pth", detector: str | None = None
) -> tuple[Callable[..., Any], Any]:
    """A function from a BGR image or a path, and boxes, to poses, and on our side the predictor.

    A detector with random weights finds nothing useful. It runs in full, and then the given boxes are used.
    """
    if ours:
        predictor = _predictor(work, device, pose, detector)

        def run_ours(image: Any, boxes: Any) -> Any:
            _give(predictor, boxes)
            return predictor.predict(
                image if isinstance(image, Path) else image[..., ::-1], None if detector else boxes
            )

        return run_ours, predictor

    from mmengine.registry import DefaultScope
    from mmpose.apis import inference_topdown, init_model

    model = init_model(str(work / "pose.py"), str(work / "pose.pth"), device=device)
    if detector:
        from mmdet.apis import inference_detector, init_detector

        finder = init_detector(str(work / f"{detector}.py"), str(work / f"{detector}.pth"), "random", device=device)

    def run_stock(image: Any, boxes: Any) -> Any:
        image = cv2.imread(str(image)) if isinstance(image, Path) else image
        if detector:
            with DefaultScope.overwrite_default_scope("mmdet"):
                inference_detector(finder, image).pred_instances.cpu()
        return inference_topdown(model, image, boxes)

    return run_stock, None


def _predictor(work: Path, device: str, pose: str, detector: str | None) -> Any:
    from awapose_ext import Predictor

    found = detector and work / f"{detector}.pth"
    return Predictor(work / pose, found, device=device, panorama=detector == "detector", pose_threshold=-1)


def _give(predictor: Any, boxes: Any) -> None:
    if predictor.detector is not None:
        kind = type(predictor.detector)
        real = kind.__dict__.get("real", kind.__call__)
        kind.real, kind.__call__ = real, lambda *args: (real(*args), np.column_stack([boxes, np.ones(len(boxes))]))[1]


def _warm(work: Callable[[], object], started: float, predictor: Any) -> float:
    """Returns the seconds from `started` to the first result. Our side then gets ready for a long job."""
    work()
    first = time.perf_counter()
    if predictor is not None:
        predictor.settle(10**6)
        work()
    return first - started


def pose(work: Path, ours: bool, device: str, cases: dict[str, Any], model: str) -> Timing:
    started, image = time.perf_counter(), cv2.imread(str(next(work.glob("jrdb/images/*/*/000000.jpg"))))
    (run, predictor), smallest = _models(work, ours, device, model), min(cases.values(), key=len)
    start_up = _warm(lambda: run(image, smallest), started, predictor)
    seconds = 2 if device == "cuda" else 6
    times = {name: _best(partial(run, image, boxes), seconds) / len(boxes) for name, boxes in cases.items()}
    return Timing(times, start_up)


def panorama(work: Path, ours: bool, device: str, boxes: Any) -> Timing:
    started, path = time.perf_counter(), next(work.glob("jrdb/images/*/*/000000.jpg"))
    run, predictor = _models(work, ours, device, detector="detector")
    start_up = _warm(lambda: run(path, boxes), started, predictor)
    return Timing({"": _best(lambda: run(path, boxes), 10)}, start_up)


def video(work: Path, ours: bool, device: str, detector: str | None) -> Timing:
    """Ours also tracks, and writes JSON and CSV."""
    path = work / "video.mp4"
    capture = cv2.VideoCapture(str(path))
    count, width, height = (int(capture.get(p)) for p in (cv2.CAP_PROP_FRAME_COUNT, 3, 4))
    boxes = np.array([[0, 0, width, height]], np.float32)
    if ours:
        from awapose_ext.jobs.inputs import plan_outputs
        from awapose_ext.jobs.predict import predict_files

        keep_freed_memory()  # as the command does
        predictor = _predictor(work, device, "pose.pth", detector)
        _give(predictor, boxes)

        def job() -> None:
            predict_files(predictor, plan_outputs([path], work / "predictions"))

        job()
        return Timing({"": _best(job) / count})

    run, _ = _models(work, ours, device, detector=detector)
    run(capture.read()[1], boxes)
    return Timing({"": _best(lambda: run(capture.read()[1], boxes), min(8, count / 8))})


def _config(work: Path, name: str, ours: bool, options: dict[str, Any]) -> Any:
    from mmengine.config import Config
    from stock import stock_config

    data = {"data.root": str(work / "awa"), "data.protocol": None}
    if name.startswith("jrdb"):
        data = {"data.root": str(work / "jrdb"), "data.training": "people-20"}
    if not ours:
        return stock_config(shipped.config_path(name), data | options)
    config = Config.fromfile(shipped.config_path(name))
    config.merge_from_dict(data | options)
    return config


def training_input(work: Path, ours: bool, name: str, options: dict[str, Any]) -> Timing:
    """Core-seconds a sample, from the file to the batch with its heatmaps, in a first epoch and in a later one."""
    import torch
    from mmengine.registry import init_default_scope
    from mmengine.runner import Runner
    from mmpose.registry import MODELS

    from awapose_ext.plugin.pose.fast_input import speed_up_input

    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    init_default_scope("mmpose")
    config = _config(work, name, ours, {"train_dataloader.num_workers": 0, **options})
    loader, preprocessor = (
        Runner.build_dataloader(config.train_dataloader, 0),
        MODELS.build(config.model.data_preprocessor),
    )
    if ours:
        keep_freed_memory()
        speed_up_input(loader, preprocessor)
    seconds = {}
    for epoch in ("first epoch", "later epochs"):
        started = time.process_time()
        for batch in loader:
            for draw_targets in preprocessor.batch_augments or ():
                draw_targets(batch["inputs"][0], batch["data_samples"])
        seconds[epoch] = (time.process_time() - started) / len(loader.dataset)
    return Timing(seconds)


def training(work: Path, ours: bool, name: str, batch: int, steps: int, options: dict[str, Any]) -> Timing:
    """Seconds an image under `mim train`: the median of the last half of the steps that it logs."""
    config = _config(
        work, name, ours, {"train_dataloader.batch_size": batch, "model.backbone.init_cfg": None, **options}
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
