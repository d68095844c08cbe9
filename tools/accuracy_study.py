"""The accuracy table in the docs: the two default commands on the LivestockKeypoints photos, scored on held-out sheep.

DATA holds images/ and annotations/{sheep_train,sheep_val,sheep_test,cattle_A}.json. Use a machine that is doing
nothing else.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from awapose_ext import Predictor, shipped
from awapose_ext.allocator import keep_freed_memory
from awapose_ext.cli.tables import format_table
from awapose_ext.formats.coco import read_labels
from awapose_ext.formats.ledger import content_hash
from awapose_ext.formats.pick_record import read_picked
from awapose_ext.geometry.boxes import sizes
from awapose_ext.jobs.pick import pick_frames, plan_picking
from awapose_ext.poses import Array, Poses
from awapose_ext.preparation.prepared_set import PreparedSet

ROWS = ("few", "all", "cattle", "picked", "taught", "adapted")
FEW = 20


def few_photos(source: Path, seed: int, path: Path, pick_from: Path | None = None) -> Path:
    """Random ones, or those that `awapose pick` chooses in that folder from a random four fifths of all."""
    content = json.loads(source.read_bytes())
    images = [content["images"][i] for i in np.random.default_rng(seed).permutation(len(content["images"]))]
    if pick_from:
        offered = {content_hash(pick_from / image["file_name"]): image for image in images[: len(images) * 4 // 5]}
        photos = [pick_from / image["file_name"] for image in offered.values()]
        pick_frames(plan_picking(photos, path.with_suffix(""), FEW, "coco"), FEW)
        images = [offered[picked.source] for picked in read_picked(path.with_suffix(""))]
    images = images[:FEW]
    annotations = [each for each in content["annotations"] if each["image_id"] in {image["id"] for image in images}]
    path.write_text(json.dumps(dict(content, images=images, annotations=annotations)))
    return path


def train(labels: Path, images: Path, model: str, out: Path, *options: object) -> tuple[Path, float]:
    """The best checkpoint, and the seconds that `mim train` took."""
    prepare = [sys.executable, "-m", "awapose_ext", "prepare", "custom", labels, "--images", images, "--model", model]
    subprocess.run([*map(str, [*prepare, *options]), "--out", out], check=True, capture_output=True)
    command = [*shipped.mim_command(), "train", "mmpose", f"{out}/config.py", "--work-dir", f"{out}/run"]
    started = time.monotonic()
    subprocess.run([*command, "--cfg-options", "randomness.seed=0"], check=True, capture_output=True)
    return next(out.glob("run/best_*.pth")), time.monotonic() - started


def teach(labels: Path, images: Path, pupil: str, out: Path, *options: str) -> list[tuple[Path, float]]:
    """As `train`, for DINOv2 on the labels, and for the pupil on them and on its poses in all of sheep_train."""
    teacher = train(labels, images, "dinov2", out / "teacher")
    predict = ["predict", images / "sheep_train", "--pose", teacher[0], "--out", out, *options]
    subprocess.run([sys.executable, "-m", "awapose_ext", *map(str, predict)], check=True, capture_output=True)
    return [teacher, train(labels, images, pupil, out / "pupil", "--pseudo", out / "poses.json")]


def correct(truth: Poses, keypoints: Array) -> Array:
    """For each labelled point, whether it was found within 5% of the label box's longer side."""
    errors = np.linalg.norm(keypoints - truth.keypoints, axis=-1) / sizes(truth.boxes).max(axis=1)[:, None]
    return errors[truth.scores > 0] < 0.05


def score(checkpoint: Path, test: PreparedSet) -> list[float]:
    """PCK@0.05 of the label box's longer side: in that box, and with neither a box nor a detector."""
    predictor, truth, shares = Predictor(checkpoint), test.subjects(), []
    predictor.settle(len(truth))
    for boxes in (truth.boxes[:, None], [None] * len(truth)):
        frames = ((None, test.read_photo(i), box) for i, box in zip(truth.image_ids, boxes, strict=True))
        found = np.concatenate([poses.keypoints for _, _, poses in predictor.stream(frames)])
        shares.append(float(correct(truth, found).mean()))
    return shares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("out", type=Path, metavar="OUT", help="a new folder for the runs")
    parser.add_argument("--models", nargs="+", default=["dinov2", "tiny"])
    parser.add_argument("--only", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--scored-on", default="sheep_test", help="sheep_val, while tuning")
    args = parser.parse_args()
    keep_freed_memory()
    args.out.mkdir(parents=True)
    files, images = args.data / "annotations", args.data / "images"
    test = PreparedSet(path := files / f"{args.scored_on}.json", read_labels(path), images)
    sets = dict(all=[files / "sheep_train.json"], cattle=[files / "cattle_A.json"])
    sets["few"] = [few_photos(sets["all"][0], seed, args.out / f"draw{seed}_train.json") for seed in range(3)]
    for seed in range(3) if "picked" in args.only else ():
        sets.setdefault("picked", []).append(
            few_photos(sets["all"][0], seed, args.out / f"picked{seed}_train.json", images)
        )
    header, table = ["Trained on", "model", "in boxes", "without", "seconds"], []

    def add(name: str, model: str, runs: Sequence[tuple[Path, float]]) -> None:
        results = [[*score(checkpoint, test), seconds] for checkpoint, seconds in runs]
        print(name, model, results, file=sys.stderr, flush=True)
        table.append([name, model, *np.mean(results, axis=0).tolist()])

    lessons = dict(taught=("few", "tiny"), adapted=("cattle", "dinov2", "--detector", "animals"))
    for name in args.only:
        if name in lessons:
            source, pupil, *options = lessons[name]
            pairs = [teach(file, images, pupil, args.out / f"{name}-{file.stem}", *options) for file in sets[source]]
            for model, runs in zip(("teacher", "pupil"), zip(*pairs, strict=True), strict=True):
                add(name, model, runs)
        else:
            for model in args.models:
                add(name, model, [train(file, images, model, args.out / f"{file.stem}-{model}") for file in sets[name]])
    print(format_table(header, table))


if __name__ == "__main__":
    main()
