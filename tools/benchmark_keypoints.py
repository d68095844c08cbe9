"""Time `awapose evaluate keypoints` against xtcocotools, and how it and `prepare custom` grow, start-up included.

Exits 1 if their OKS-AP differs, or if the command is less than 5 times as fast on the larger set.
"""

import argparse
import contextlib
import io
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from xtcocotools.coco import COCO
from xtcocotools.cocoeval import COCOeval

from awapose_ext.cli.tables import format_table
from awapose_ext.formats.files import write_json

LEAST_RATIO = 5
SIGMAS = np.linspace(0.03, 0.1, 18)


def write_set(folder: Path, count: int) -> None:
    """Small photos of two animals each, their labels, and noisy predictions."""
    random, names = np.random.default_rng(0), [f"k{k}" for k in range(len(SIGMAS))]
    images = [dict(id=i, file_name=f"{i}.jpg") for i in range(count // 2)]
    for i in range(len(images)):
        cv2.imwrite(f"{folder}/{i}.jpg", cv2.resize(random.integers(0, 256, (5, 8, 3), np.uint8), (160, 90)))
    corners = random.uniform(0, (100, 50), (count, 2)).round(2)
    points = corners[:, None] + random.uniform(0, (60, 40), (count, len(names), 2))
    found = points + random.normal(size=points.shape) * random.uniform(0, 5, (count, 1, 1))
    true, found = (np.insert(each, 2, 2, axis=2).round(2).reshape(count, -1) for each in (points, found))
    common = [dict(image_id=n // 2, category_id=1) for n in range(count)]
    labels = [dict(common[n], id=n, keypoints=true[n], bbox=[*corners[n], 60, 40], area=2400) for n in range(count)]
    categories = [dict(id=1, name="animal", keypoints=names, sigmas=SIGMAS)]
    write_json(folder / "labels.json", dict(images=images, annotations=labels, categories=categories))
    write_json(
        folder / "found.json", [dict(common[n], keypoints=found[n], score=random.random()) for n in range(count)]
    )


def command(folder: Path, words: str) -> tuple[float, bytes]:
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-m", "awapose_ext", *words.split()], cwd=folder)
    return time.perf_counter() - start, output


def reference(folder: Path) -> tuple[float, float]:
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(f"{folder}/labels.json")
        scores = COCOeval(truth, truth.loadRes(f"{folder}/found.json"), "keypoints", SIGMAS)
        for step in (scores.evaluate, scores.accumulate, scores.summarize):
            step()
    return time.perf_counter() - start, scores.stats[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--annotations", type=int, nargs="+", default=[25_000, 100_000])
    rows = []
    for count in parser.parse_args().annotations:
        with tempfile.TemporaryDirectory() as name:
            write_set(folder := Path(name), count)
            preparing, _ = command(folder, "prepare custom labels.json --out prepared")
            ours, output = command(folder, "evaluate keypoints --labels labels.json --predictions found.json --json")
            theirs, expected = reference(folder)
        if abs(json.loads(output)["overall"]["OKS-AP"] - expected) > 1e-9:
            raise SystemExit("OKS-AP differs from xtcocotools'")
        rows.append([count, preparing, ours, theirs, theirs / ours])
    print(format_table(["Annotations", "prepare s", "evaluate s", "xtcocotools s", "ratio"], rows, digits=1))
    return int(rows[-1][-1] < LEAST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
