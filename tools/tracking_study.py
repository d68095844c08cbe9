"""The figures of docs/tracks.md: identities in generated pens, the time of `awapose tracks`, and real JRDB-Pose people.

The settings were chosen on pens with seeds below 100, and on the first half of the pose file.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from pens import RATE, idf1, pen, write_result

from awapose_ext.cli.tables import format_table
from awapose_ext.formats.jrdb_layout import PANORAMA_WIDTH as WIDTH
from awapose_ext.formats.jrdb_poses import read_labels
from awapose_ext.geometry import boxes, cylinder
from awapose_ext.geometry.oks import squared_distances
from awapose_ext.jobs.submit import FRAME_RATE
from awapose_ext.poses import Poses
from awapose_ext.skeletons import JRDB
from awapose_ext.tracking.joining import identify
from awapose_ext.tracking.smoothing import smooth_tracks
from awapose_ext.tracking.tracker import Tracker

SEEDS = range(1000, 1010)


def pens() -> str:
    rows = []
    for name, variety, coloured in (
        ("builds differ", 0.04, False),
        ("identical", 0, False),
        ("only colours differ", 0, True),
    ):
        scores, exact = [], 0
        for seed, animals in ((seed, animals) for seed in SEEDS for animals in range(2, 9)):
            poses, random = pen(seed * 10 + animals, animals, 120, variety), np.random.default_rng(seed)
            coats = random.normal(128, 15, (animals + 1, 3))[poses.track_ids] + random.normal(0, 8, (len(poses), 3))
            found = identify(
                poses, poses.image_ids / RATE, 1 / RATE, count=animals, colours=coats if coloured else None
            )
            scores.append(idf1(poses.track_ids, found))
            exact += found.max() + 1 == animals
        rows.append([name, float(np.mean(scores)), min(scores), f"{exact} of {len(scores)}"])
    return format_table(["Animals", "mean IDF1", "least", "exactly N tracks"], rows)


def timing(hours: list[float]) -> str:
    rows = []
    for length in hours:
        with tempfile.TemporaryDirectory() as folder:
            write_result(path := Path(folder, "pen.json"), pen(SEEDS[0], 4, 3600 * length))
            command = [
                sys.executable,
                "-m",
                "awapose_ext",
                "tracks",
                str(path),
                "--out",
                f"{folder}/out",
                "--overwrite",
            ]
            load = [sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", str(path)]
            seconds = []
            for words in (load, [*command, "--individuals", "4"], [*command, "--individuals", "4", "--smooth"]):
                started = time.perf_counter()
                subprocess.run(words, check=True, capture_output=True)
                seconds.append(time.perf_counter() - started)
            rows.append([length, path.stat().st_size // 10**6, *seconds])
    return format_table(["Hours", "MB", "json.load s", "--individuals 4", "and --smooth"], rows, digits=1)


def people(truth: Poses) -> str:
    rows = []
    for jitter, missed, hides in ((0, 0, 0), (0.05, 0.2, 0), (0.05, 0.2, 3)):
        scores = []
        for random in map(np.random.default_rng, SEEDS):
            seen = random.random(len(truth)) >= missed
            for track in np.repeat(np.unique(truth.track_ids), hides):
                since = truth.image_ids - random.integers(truth.image_ids.max())
                seen &= (truth.track_ids != track) | (since < 0) | (since >= random.integers(8, 4 * FRAME_RATE))
            poses, times = truth[seen], truth.image_ids[seen] / FRAME_RATE
            spread = jitter * np.sqrt(boxes.areas(poses.boxes))[:, None]
            noisy = poses.with_(
                keypoints=random.normal(poses.keypoints, spread[..., None]), boxes=random.normal(poses.boxes, spread)
            )
            followed = Tracker(JRDB, FRAME_RATE, WIDTH).follow(noisy, times)
            joined = identify(followed, times, 1 / FRAME_RATE, width=WIDTH)
            scores.append([idf1(poses.track_ids, found) for found in (followed.track_ids, joined)])
        rows.append([f"jitter {jitter}, {missed} missed, {hides} hides", *np.mean(scores, axis=0).tolist()])
    return format_table(["IDF1", "as it goes", "joined"], rows)


def smoothing(truth: Poses) -> str:
    rows, frames = [], np.arange(truth.image_ids.max() + 1)
    sides, random = (
        boxes.sizes(cylinder.pose_boxes(truth.keypoints, WIDTH)).max(axis=1)[:, None],
        np.random.default_rng(0),
    )
    for noise, outliers in ((0, 0), (0.01, 0.02), (0.02, 0.02), (0.04, 0.05)):
        spread = sides * np.where(random.random(truth.scores.shape) < outliers, 0.3, noise)
        noisy = truth.with_(keypoints=cylinder.wrap_points(random.normal(truth.keypoints, spread[..., None]), WIDTH))
        smooth = Poses.concatenate(list(smooth_tracks(noisy, frames, frames / FRAME_RATE, 1 / FRAME_RATE, JRDB, WIDTH)))
        results = noisy, smooth[np.argsort(smooth.ids)[-len(truth) :]]
        errors = [
            100 * (np.sqrt(squared_distances(each.keypoints, truth.keypoints, WIDTH)) / sides).mean()
            for each in results
        ]
        rows.append([f"noise {noise}, outliers {outliers}", *errors])
    return format_table(["Error, % of the box", "before", "after"], rows, digits=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("poses", type=Path, metavar="JRDB_POSE_FILE", help="the labels of one panoramic sequence")
    parser.add_argument("--hours", type=float, nargs="*", default=[1, 10])
    args = parser.parse_args()
    truth = read_labels(args.poses).poses
    truth = truth[np.argsort(truth.image_ids, kind="stable")]
    truth = truth[truth.image_ids > truth.image_ids.max() // 2]
    around = boxes.grow(cylinder.pose_boxes(truth.keypoints, WIDTH), 0.1)
    truth = truth.with_(scores=0.9, boxes=around, ids=np.arange(len(truth)))
    print(pens(), people(truth), smoothing(truth), sep="\n\n", end="\n\n", flush=True)
    print(timing(args.hours))


if __name__ == "__main__":
    main()
