"""Stock MMPose and MMDetection against awapose_ext, on the same weights and inputs, in one run.

It measures the GPU if there is one, and otherwise the CPU. The weights are random, so with --parity it also compares
the results of a trained model. Use a machine that is doing nothing else.
"""

import argparse
import multiprocessing
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import benchmark_sides as sides
from benchmark_training import training, training_input

from awapose_ext.cli.tables import format_table

ROWS = ("pose", "int8", "short", "hub", "panorama", "video", "input", "training")
RUNTIMES = ("openvino", "onnxruntime")
AVX2 = dict(ONEDNN_MAX_CPU_ISA="AVX2", ATEN_CPU_CAPABILITY="avx2", MKL_ENABLE_INSTRUCTIONS="AVX2")
Row = tuple[str, dict[str, sides.Timing], float | None]
"""A title, each side's timing, and the floating-point operations in one unit of the work."""


def apart(function: Callable[..., Any], *args: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _quiet) as pool:
        return pool.submit(function, *args).result()


def _quiet() -> None:
    import warnings

    warnings.simplefilter("ignore")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    multiprocessing.set_start_method("fork", force=True)  # as the runner does


def prepare(work: Path, args: argparse.Namespace) -> dict[str, Any]:
    """Make the inputs, and find the device's name, its peak and the models' operation counts."""
    import benchmark_inputs as inputs
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from awapose_ext import Predictor
    from awapose_ext.engines.precision import low_precision

    inputs.make_models(work)
    inputs.make_photos(work, args.photos)
    inputs.make_panoramas(work, args.panoramas)
    if "video" in args.only:
        inputs.make_video(work, args.video, 48)
    if args.taught:
        inputs.make_animal_video(work, args.taught[1])
    gpu = torch.cuda.is_available()
    device = torch.device("cuda" if gpu else "cpu")
    with FlopCounterMode(display=False) as counter:
        Predictor(work / "pose.pth", backend="reference").predict(work / "photos" / "0.jpg")
    size, best = 8192 if gpu else 2048, 0.0
    matrix = torch.randn(size, size, device=device, dtype=low_precision(device))
    for _ in range(20):
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        best = max(best, 2 * size**3 / (time.perf_counter() - started))
    cpu = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    name = torch.cuda.get_device_name() if gpu else f"{cpu[0]}, {torch.get_num_threads()} threads"
    boxes = {count: inputs.people_boxes(count) for count in (1, 8, 20, 64)}
    return dict(
        device=device.type, name=name, peak=best, dtype=str(matrix.dtype), crop=counter.get_total_flops(), boxes=boxes
    )


def rows(work: Path, facts: dict[str, Any], args: argparse.Namespace) -> Iterator[Row]:
    device, crop, gpu, chosen = facts["device"], facts["crop"], facts["device"] == "cuda", args.only
    runtimes = () if gpu else RUNTIMES[:1] if args.avx2 else RUNTIMES  # ONNX Runtime cannot be held to AVX2

    def timed(side: Callable[..., sides.Timing], *given: Any, others: Sequence[str] = ()) -> dict[str, sides.Timing]:
        return {who: apart(sides.measure, side, work, who, *given) for who in ("stock", "ours", *others)}

    cases = {f"{count} crops": facts["boxes"][count] for count in ((1, 20, 64) if gpu else (1, 8))}
    if {"pose", "int8"} & set(chosen):
        yield "Pose, W48 with flip test", (w48 := timed(sides.pose, device, cases, "pose.pth", others=runtimes)), crop
        if "int8" in chosen and not gpu:
            export = ["export", work / "pose.pth", "--int8", work / "awa" / "train.json", "--out", work / "int8.onnx"]
            subprocess.run([sys.executable, "-m", "awapose_ext", *map(str, export)], check=True, capture_output=True)
            ours = apart(sides.measure, sides.pose, work, "ours", device, cases, "int8.onnx")
            yield "Pose, int8", dict(stock=w48["stock"], ours=ours), None
    if "short" in chosen:
        yield "66 photos, whole process", timed(sides.short_job, device, others=runtimes), None
    if "hub" in chosen:
        yield "Pose, DINOv2 with flip test", timed(sides.pose, device, cases, "dinov2.pth", others=runtimes), None
        yield "Detector from the hub", timed(sides.hub_detector, device, others=runtimes), None
    if "panorama" in chosen:
        yield "Panorama to 20 poses", timed(sides.panorama, device, facts["boxes"][20], others=runtimes), None
    if "video" in chosen:
        yield "Video frame, no detector", timed(sides.video, device, None, others=runtimes), crop
        yield "Video frame, with detector", timed(sides.video, device, "animals", others=runtimes), None
    if args.taught:
        yield "Video frame, taught model", timed(sides.taught_video, device, args.taught[0].absolute()), None
    if "input" in chosen:
        for room, share in (("all", 1), ("half", 0.5), ("none", 0)):
            yield f"Training input, AwA, {room} cached", timed(training_input, "awa/hrnet-w48.py", {}, share), None
        for people in (4, 20):
            options: dict[str, Any] = {"data.training": f"people-{people}"}
            yield f"Training input, JRDB, {people} people", timed(training_input, "jrdb/hrnet-w48.py", options), None
    if "training" in chosen:
        runs = [
            ("W48", "awa/hrnet-w48.py", 20 if gpu else 4, 1.5 * crop),
            ("Faster R-CNN", "jrdb/faster-rcnn-r50.py", 4 if gpu else 1, None),
        ]
        for title, config, batch, operations in runs:
            # A real run is long enough to be compiled on a GPU, and this one is not.
            options, steps = ({"default_hooks.fast.compile": True}, 60) if gpu else ({}, 8 if operations else 4)
            both = timed(training, config, batch, steps, options)
            yield f"Training, {title}, batch {batch}", both, operations
            if gpu:
                options = {"optim_wrapper.type": "AmpOptimWrapper"}
                amp = apart(sides.measure, training, work, "stock", config, batch, steps, options)
                yield f"Training, {title}, against stock AMP", dict(both, stock=amp), operations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=ROWS, default=list(ROWS))
    parser.add_argument("--photos", type=Path, metavar="DIR", help="real JPEG photos, in place of generated ones")
    parser.add_argument("--panoramas", type=Path, metavar="DIR", help="real 3760x480 panoramas")
    parser.add_argument("--video", type=Path, metavar="FILE", help="a real video")
    parser.add_argument("--parity", nargs=2, metavar=("CKPT", "LABELS"), help="also run tools/parity.py on these")
    parser.add_argument(
        "--taught", nargs=2, type=Path, metavar=("CKPT", "DIR"), help="also a trained model, on a video of these photos"
    )
    parser.add_argument("--avx2", action="store_true", help="let this processor stand in for one that has only AVX2")
    args = parser.parse_args()
    os.environ.update(AVX2 if args.avx2 else {})
    header = ["Work", "stock ms", *RUNTIMES, "ours", "ratio", "% of peak", "start-up s", "ours", "peak MB", "ours"]
    table: list[list[Any]] = []
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        facts = apart(prepare, work, args)
        print(
            f"{facts['name']}; a {facts['dtype']} matrix product peaks at {facts['peak'] / 1e9:,.0f} GFLOP/s",
            flush=True,
        )
        for title, timings, operations in rows(work, facts, args):
            stock, ours = timings["stock"], timings["ours"]
            for case, seconds in ours.seconds.items():
                share = operations and 100 * operations / seconds / facts["peak"]
                times = [1e3 * timings[who].seconds[case] if who in timings else None for who in ("stock", *RUNTIMES)]
                speeds = [*times, 1e3 * seconds, stock.seconds[case] / seconds, share]
                costs = [stock.start_up, ours.start_up, round(stock.megabytes), round(ours.megabytes)]
                table.append([", ".join(filter(None, (title, case))), *speeds, *costs])
                print(format_table(header, table[-1:], digits=2), file=sys.stderr, flush=True)
    print(format_table(header, table, digits=2))
    if args.parity:
        sys.exit(subprocess.call([sys.executable, str(Path(__file__).with_name("parity.py")), *args.parity]))


if __name__ == "__main__":
    main()
