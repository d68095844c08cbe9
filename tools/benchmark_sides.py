"""One side of one inference row of the benchmark. Each runs in a process of its own, so that none warms another.

`who` is 'stock', 'ours', or a runtime that is given the same network, exported plainly: 'openvino' or 'onnxruntime'.
"""

import resource
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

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


def _best(work: Callable[[], object], seconds: float = 4) -> float:
    """The shortest of as many runs as fit, and of at least two unless one fills the time twice over."""
    times: list[float] = []
    while not times or sum(times) < (2 * seconds if len(times) < 2 else seconds):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def _models(
    work: Path, who: str, device: str, pose: str = "pose.pth", detector: str | None = None
) -> tuple[Callable[..., Any], Any]:
    """A function from a BGR image or a path, and boxes, to poses, and but for stock the predictor.

    A detector with random weights finds nothing useful. It runs in full, and then the given boxes are used.
    """
    if who != "stock":
        predictor = _predictor(work, who, device, pose, detector)

        def run_predictor(image: Any, boxes: Any) -> Any:
            _give(predictor, boxes)
            return predictor.predict(
                image if isinstance(image, Path) else image[..., ::-1], None if detector else boxes
            )

        return run_predictor, predictor

    from mmengine.registry import DefaultScope
    from mmpose.apis import inference_topdown, init_model

    model = init_model(str((work / pose).with_suffix(".py")), str(work / pose), device=device)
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


def _predictor(work: Path, who: str, device: str, pose: str, detector: str | None) -> Any:
    from plain_export import run_with

    from awapose_ext import Predictor

    found = "animals" if detector == "hub" else detector and work / f"{detector}.pth"
    options: dict[str, Any] = dict(backend="auto" if who == "ours" else "reference", panorama=detector == "detector")
    predictor = Predictor(work / pose, found, device=device, pose_threshold=-1, **options)
    for model in (predictor.pose, predictor.detector) if who not in ("ours", "stock") else ():
        if model is not None:
            run_with(who, model)
    if who == "ours" and device == "cpu":
        keep_freed_memory()  # as the commands do
    return predictor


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


def pose(work: Path, who: str, device: str, cases: dict[str, Any], model: str) -> Timing:
    started, image = time.perf_counter(), cv2.imread(str(next(work.glob("jrdb/images/*/*/000000.jpg"))))
    (run, predictor), smallest = _models(work, who, device, model), min(cases.values(), key=len)
    start_up = _warm(lambda: run(image, smallest), started, predictor)
    seconds = 2 if device == "cuda" else 3
    times = {name: _best(partial(run, image, boxes), seconds) / len(boxes) for name, boxes in cases.items()}
    return Timing(times, start_up)


def panorama(work: Path, who: str, device: str, boxes: Any) -> Timing:
    started, path = time.perf_counter(), next(work.glob("jrdb/images/*/*/000000.jpg"))
    run, predictor = _models(work, who, device, detector="detector")
    start_up = _warm(lambda: run(path, boxes), started, predictor)
    return Timing({"": _best(lambda: run(path, boxes), 6)}, start_up)


def hub_detector(work: Path, who: str, device: str) -> Timing:
    """Stock is MMDetection's DETR in float32, with the same weights."""
    started, rgb = time.perf_counter(), cv2.imread(str(work / "photos" / "0.jpg"), cv2.IMREAD_COLOR_RGB)
    predictor = _predictor(work, who, device, "dinov2.pth", "hub")
    detect = partial(predictor.detector, rgb, False)
    start_up = _warm(detect, started, predictor)
    return Timing({"": _best(detect, 6)}, start_up)


def _command(*args: object) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *map(str, args)], check=True, capture_output=True)
    return time.perf_counter() - started


def predict_command(work: Path, source: str, pose: Path) -> float:
    return _command("-m", "awapose_ext", "predict", work / source, "--pose", pose, "--out", work / str(time.time_ns()))


def short_job(work: Path, who: str, device: str) -> Timing:
    """A whole process, from a checkpoint to one pose for each of a few photos."""
    if who == "ours":
        return Timing({"": predict_command(work, "few", work / "pose.pth")})
    return Timing({"": _command(__file__, work, who, device)})


def _pose_few(work: Path, who: str, device: str) -> None:
    run, _ = _models(work, who, device)
    for path in (work / "few").iterdir():
        run(path, None)


def taught_video(work: Path, who: str, device: str, pose: Path) -> Timing:
    """Ours is the whole command, from its start to the CSV. Stock is HRNet-W48, steady."""
    if who == "stock":
        return video(work, who, device, None, "animal.mp4")
    count = cv2.VideoCapture(str(work / "animal.mp4")).get(cv2.CAP_PROP_FRAME_COUNT)
    return Timing({"": predict_command(work, "animal.mp4", pose) / count})


def video(work: Path, who: str, device: str, detector: str | None, name: str = "video.mp4") -> Timing:
    """All but stock also track, and write the results."""
    path = work / name
    capture = cv2.VideoCapture(str(path))
    count, width, height = (int(capture.get(p)) for p in (cv2.CAP_PROP_FRAME_COUNT, 3, 4))
    boxes = np.array([[0, 0, width, height]], np.float32)
    run, predictor = _models(work, who, device, detector=detector)
    _warm(lambda: run(capture.read()[1], boxes), 0, predictor)
    if who == "stock":
        return Timing({"": _best(lambda: run(capture.read()[1], boxes), min(3, count / 16))})

    from awapose_ext.jobs.inputs import plan_outputs
    from awapose_ext.jobs.predict import predict_files

    def job() -> None:  # into a new folder, or it would be skipped as finished
        predict_files(predictor, plan_outputs([path], work / str(time.time_ns())))

    return Timing({"": _best(job) / count})


if __name__ == "__main__":
    _pose_few(Path(sys.argv[1]), *sys.argv[2:])
