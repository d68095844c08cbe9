"""Time `awapose evaluate jrdb`, start-up included, against `json.load` of the same files.

Exits 1 if the command takes more than 5 times as long, or more than 1 GB of memory.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from awapose_ext.formats import jrdb_layout as layout
from awapose_ext.formats.files import write_json
from awapose_ext.formats.jrdb_submission import write_view
from awapose_ext.geometry import boxes, cylinder
from awapose_ext.poses import Poses

MAX_RATIO = 5
MAX_MEGABYTES = 1000


def write_sequence(root: Path, index: int, frames: int, people: int, spread: float) -> None:
    """People who walk round the panorama, and predictions with jitter, misses and switched ids."""
    view, rng = layout.View(f"scene-{index:02d}"), np.random.default_rng(index)
    heights = rng.uniform(60, 300, (people, 1, 1))
    shapes = rng.uniform((-0.2, -0.5), (0.2, 0.5), (people, 17, 2)) * heights
    x = rng.uniform(0, spread, people) + np.cumsum(rng.normal(0, 2, (frames, people)), axis=0)
    whole = (np.stack([x, np.full_like(x, 240)], axis=-1)[:, :, None] + shapes).reshape(-1, 17, 2).round(1)
    points, tight = cylinder.wrap_points(whole, view.width).round(1), boxes.around(whole)
    image_ids, tracks = np.repeat(np.arange(frames) + 1, people), np.tile(np.arange(people), frames)

    triples = np.concatenate([points, rng.choice([0, 1, 2, 2], (len(points), 17, 1))], axis=-1).reshape(-1, 51)
    annotations = [
        {"id": i, "image_id": image_ids[i], "track_id": tracks[i], "category_id": 1, "keypoints": triples[i]}
        for i in range(len(points))
    ]
    images = [{"id": i + 1, "file_name": view.file_name(i + 1)} for i in range(frames)]
    write_json(layout.pose_file(root, view), {"images": images, "annotations": annotations})

    xywh = boxes.to_xywh(cylinder.wrap_boxes(boxes.grow(tight, 0.1), view.width)).astype(int).reshape(frames, people, 4)
    labels = {
        f"{frame:06d}.jpg": [{"label_id": f"pedestrian:{i}", "box": box} for i, box in enumerate(xywh[frame])]
        for frame in range(frames)
    }
    write_json(layout.box_files(root, view)[0], {"labels": labels})

    predicted = Poses.of(
        (whole + rng.normal(0, 3, whole.shape)).round(2),
        rng.random((len(points), 17)).round(2),
        pose_scores=rng.random(len(points)).round(3),
        image_ids=image_ids,
        track_ids=tracks + people * (image_ids // 200),
    )
    write_view(root / "predictions", view, predicted[rng.random(len(points)) < 0.95])


def time_json(root: Path) -> tuple[float, float]:
    """Wall and CPU seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    for path in sorted(root.rglob("*.json")):
        with path.open() as file:
            json.load(file)
    return time.perf_counter() - wall, time.process_time() - cpu


def time_command(root: Path) -> tuple[float, float, float]:
    """Wall and CPU seconds, and peak megabytes."""
    options = ["--labels", str(root), "--predictions", str(root / "predictions"), "--json"]
    start = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, "-m", "awapose_ext", "evaluate", "jrdb", *options], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit("awapose evaluate jrdb failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sequences", type=int, default=2)
    parser.add_argument("--frames", type=int, default=1500)
    parser.add_argument("--people", type=int, default=20)
    parser.add_argument("--spread", type=float, default=layout.PANORAMA_WIDTH, help="columns that people start in")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest run counts")
    args = parser.parse_args()
    # A child's peak memory starts at its parent's, so the large work stays out of this process.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as worker:
        root = Path(folder)
        for index in range(args.sequences):
            worker.submit(write_sequence, root, index, args.frames, args.people, args.spread).result()
        size = sum(path.stat().st_size for path in root.rglob("*.json"))
        runs = np.array([(*worker.submit(time_json, root).result(), *time_command(root)) for _ in range(args.repeats)])
    (json_wall, json_cpu, wall, cpu), megabytes = runs[:, :4].min(axis=0), runs[:, 4].max()
    print(f"{args.sequences} sequences of {args.frames:,} frames with {args.people} people: {size / 1e6:.0f} MB")
    print(f"json.load      {json_wall:6.2f} s wall  {json_cpu:6.2f} s CPU")
    print(f"evaluate jrdb  {wall:6.2f} s wall  {cpu:6.2f} s CPU  {megabytes:.0f} MB at most")
    print(f"ratio          {wall / json_wall:6.2f}         {cpu / json_cpu:6.2f}")
    return int(wall > MAX_RATIO * json_wall or megabytes > MAX_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())
