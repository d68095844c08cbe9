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
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import benchmark_sides as sides

from awapose_ext.cli.tables import format_table

ROWS = ("pose", "int8", "panorama", "video", "input", "training")
Row = tuple[str, sides.Timing, sides.Timing, float | None]
"""A title, stock's timing, ours, and the floating-point operations in one unit of the work."""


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


def rows(work: Path, facts: dict[str, Any], chosen: list[str]) -> Iterator[Row]:
    device, crop, gpu = facts["device"], facts["crop"], facts["device"] == "cuda"

    def both(side: Callable[..., sides.Timing], *args: Any) -> tuple[sides.Timing, sides.Timing]:
        return apart(sides.measure, side, work, False, *args), apart(sides.measure, side, work, True, *args)

    if {"pose", "int8"} & set(chosen):
        cases = {f"{count} crops": facts["boxes"][count] for count in ((1, 20, 64) if gpu else (1, 8, 64))}
        stock, ours = both(sides.pose, device, cases, "pose.pth")
        yield "Pose, W48 with flip test", stock, ours, crop
        if "int8" in chosen and not gpu:
            export = ["export", work / "pose.pth", "--int8", work / "awa" / "train.json", "--out", work / "int8.onnx"]
            subprocess.run([sys.executable, "-m", "awapose_ext", *map(str, export)], check=True, capture_output=True)
            yield "Pose, int8", stock, apart(sides.measure, sides.pose, work, True, device, cases, "int8.onnx"), None
    if "panorama" in chosen:
        yield "Panorama to 20 poses", *both(sides.panorama, device, facts["boxes"][20]), None
    if "video" in chosen:
        yield "Video frame, no detector", *both(sides.video, device, None), crop
        yield "Video frame, with detector", *both(sides.video, device, "animals"), None
    if "input" in chosen:
        yield "Training input, AwA", *both(sides.training_input, "awa/hrnet-w48.py", {}), None
        for people in (4, 20):
            options: dict[str, Any] = {"data.training": f"people-{people}"}
            yield (
                f"Training input, JRDB with {people} people",
                *both(sides.training_input, "jrdb/hrnet-w48.py", options),
                None,
            )
    if "training" in chosen:
        runs = [
            ("W48", "awa/hrnet-w48.py", 20 if gpu else 4, 1.5 * crop),
            ("Faster R-CNN", "jrdb/faster-rcnn-r50.py", 4 if gpu else 1, None),
        ]
        for title, config, batch, operations in runs:
            # A real run is long enough to be compiled on a GPU, and this one is not.
            options, steps = ({"default_hooks.fast.compile": True}, 60) if gpu else ({}, 8 if operations else 4)
            stock, ours = both(sides.training, config, batch, steps, options)
            yield f"Training, {title}, batch {batch}", stock, ours, operations
            if gpu:
                amp = apart(
                    sides.measure,
                    sides.training,
                    work,
                    False,
                    config,
                    batch,
                    steps,
                    {"optim_wrapper.type": "AmpOptimWrapper"},
                )
                yield f"Training, {title}, against stock AMP", amp, ours, operations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--photos", type=Path, metavar="DIR", help="real JPEG photos, in place of generated ones")
    parser.add_argument("--panoramas", type=Path, metavar="DIR", help="real 3760x480 panoramas")
    parser.add_argument("--video", type=Path, metavar="FILE", help="a real video")
    parser.add_argument("--parity", nargs=2, metavar=("CKPT", "LABELS"), help="also run tools/parity.py on these")
    args = parser.parse_args()
    header = ["Work", "stock ms", "ours ms", "ratio", "% of peak", "start-up s", "ours", "peak MB", "ours"]
    table: list[list[Any]] = []
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        os.environ["AWAPOSE_CACHE"] = str(work / "cache")
        facts = apart(prepare, work, args)
        print(
            f"{facts['name']}; a {facts['dtype']} matrix product peaks at {facts['peak'] / 1e9:,.0f} GFLOP/s",
            flush=True,
        )
        for title, stock, ours, operations in rows(work, facts, args.only):
            for case, seconds in ours.seconds.items():
                share = operations and 100 * operations / seconds / facts["peak"]
                speeds = [1e3 * stock.seconds[case], 1e3 * seconds, stock.seconds[case] / seconds, share]
                costs = [stock.start_up, ours.start_up, round(stock.megabytes), round(ours.megabytes)]
                table.append([", ".join(filter(None, (title, case))), *speeds, *costs])
                print(format_table(header, table[-1:], digits=1), file=sys.stderr, flush=True)
    print(format_table(header, table, digits=1))
    if args.parity:
        sys.exit(subprocess.call([sys.executable, str(Path(__file__).with_name("parity.py")), *args.parity]))


if __name__ == "__main__":
    main()
