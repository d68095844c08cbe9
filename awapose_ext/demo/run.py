"""Both pipelines from generated data to scores, through the same code and the same `mim` that real data takes."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from awapose_ext.demo.panoramas import generate_jrdb
from awapose_ext.demo.quadrupeds import generate_awa
from awapose_ext.drawing.overlay import draw_crop, draw_poses
from awapose_ext.drawing.sheet import contact_sheet
from awapose_ext.errors import InputError
from awapose_ext.experiments.runs import Run, digest
from awapose_ext.formats.coco import read_labels
from awapose_ext.formats.files import check_writable, write_bytes
from awapose_ext.formats.images import read_image, write_image
from awapose_ext.formats.jrdb_layout import PANORAMA_WIDTH, View
from awapose_ext.formats.jrdb_submission import Submission
from awapose_ext.geometry import cylinder
from awapose_ext.jobs.submit import make_submission, plan_submission
from awapose_ext.preparation.awa import prepare_awa
from awapose_ext.preparation.prepared_set import PreparedSet
from awapose_ext.scoring import pckb
from awapose_ext.scoring.jrdb import score_jrdb
from awapose_ext.scoring.pckb_files import evaluate_files
from awapose_ext.shipped import config_path
from awapose_ext.skeletons import AWA, JRDB

log = logging.getLogger(__name__)

PHOTOS_PER_SPECIES = 80
TRAINING = {"train-a_0": 100, "train-b_0": 100}
VALIDATION = {"validation_0": 20}
HELD_OUT = {f"held-out-{n}_0": 15 for n in range(1, 7)}
"""Frames by sequence. Every training and validation frame is a new scene; in the held-out ones people walk."""
_SMALL_BATCHES: dict[str, object] = {"train_dataloader.batch_size": 8, "auto_scale_lr.base_batch_size": 8}
"""A short run learns more from more steps."""
_SEED = 0
_MARK = ".awapose-demo"


def claim(out: Path, overwrite: bool = False) -> None:
    """The demo writes data in the releases' layouts, so it must never be pointed at a folder that holds real data."""
    check_writable(out)
    taken = any((out / name).exists() for name in ("awa", "jrdb", "summary.json"))
    if taken and not (overwrite or (out / _MARK).exists()):
        raise InputError(
            f"{out}: holds an awa, jrdb or summary.json that the demo did not make. "
            "Choose another --out, or give --overwrite."
        )
    write_bytes(out / _MARK, b"")


def _once(folder: Path, amount: object, make: Callable[[], object]) -> None:
    if not (done := folder / f".generated-{digest(amount)}").exists():
        log.info("Generating synthetic data in %s", folder)
        make()
        write_bytes(done, b"")


def _train(name: str, package: str, config: str, out: Path, settings: dict[str, object], epochs: int) -> Run:
    settings = settings | {"train_cfg.max_epochs": epochs}
    run = Run.plan(name, package, config_path(config), out, settings, options=[f"randomness.seed={_SEED}"])
    run.train().run()
    return run


def awa_demo(out: Path) -> dict[str, Any]:
    """`evaluate awa`'s tables on held-out photos, with the `mean_pose` baseline and the paths of what was made."""
    release, prepared = out / "release", out / "prepared"
    _once(release, PHOTOS_PER_SPECIES, lambda: generate_awa(release, PHOTOS_PER_SPECIES, _SEED))
    prepare_awa(release / "AwA-Pose", release, prepared, overwrite=True)
    run = _train("pose", "mmpose", "awa/hrnet-tiny.py", out, {"data.root": prepared, **_SMALL_BATCHES}, epochs=3)
    run.test("poses.json").run()
    fold = prepared / "seen" / "fold1"
    result = evaluate_files(fold / "test.json", run.test_folder / "poses.json")
    labels = result.labels
    baseline = pckb.mean_pose(read_labels(fold / "train.json").poses, labels.poses.boxes)

    rows = np.linspace(0, len(labels.poses) - 1, 12).astype(int).tolist()
    photos, test = [labels.photos[labels.poses.image_ids[row]] for row in rows], PreparedSet.open(fold / "test.json")
    tiles = [
        draw_crop(test.read_photo(photo.id), result.predicted[[row]], AWA, box)
        for row, photo, box in zip(rows, photos, labels.poses.boxes[rows], strict=True)
    ]
    write_image(out / "predictions.jpg", contact_sheet(tiles, [f"{photo.species} (synthetic)" for photo in photos]))
    return {
        **result.summary(),
        "mean_pose": pckb.overall(pckb.point_errors(labels.poses, baseline)),
        "files": dict(pose=run.checkpoint.find(), picture=out / "predictions.jpg"),
    }


def jrdb_demo(out: Path) -> dict[str, Any]:
    """`evaluate jrdb`'s scores for a submission on held-out sequences, and those `without_seam_handling`."""
    root, fresh, frames = out / "release", [*TRAINING, *VALIDATION], TRAINING | VALIDATION | HELD_OUT
    _once(root, frames, lambda: generate_jrdb(root, frames, _SEED, fresh=fresh))
    data: dict[str, object] = {"data.root": root, "data.training": list(TRAINING), "data.validation": list(VALIDATION)}
    # In fewer epochs the detector may not learn that half a person is none, and the seam then shows no difference.
    detector = _train("detector", "mmdet", "jrdb/faster-rcnn-tiny.py", out, data, epochs=6).checkpoint.find()
    pose = _train("pose", "mmpose", "jrdb/hrnet-tiny.py", out, data | _SMALL_BATCHES, epochs=1).checkpoint.find()

    from awapose_ext.predictor import Predictor

    predictor = Predictor(pose, detector, pose_threshold=0)

    def submit(name: str, seam: bool) -> dict[str, Any]:
        log.info("Making %s", out / name)
        plan = plan_submission(
            root,
            out / name,
            sequences=list(HELD_OUT),
            drop_last_frame=True,
            overwrite=True,
            labelled_root=root,
            validation=list(VALIDATION),
        )
        made = make_submission(predictor, plan, seam=seam)
        return {
            **score_jrdb(root, Submission(plan.out), sequences=list(HELD_OUT)),
            "threshold": made and made.threshold,
        }

    scores, flat = submit("submission.zip", True), submit("submission-without-seam-handling.zip", False)
    _draw_seam(root, out / "submission.zip", out / "predictions.jpg")
    return {
        **scores,
        "without_seam_handling": {key: flat[key] for key in ("overall", "breakdown")},
        "files": dict(pose=pose, detector=detector, submission=out / "submission.zip", picture=out / "predictions.jpg"),
    }


def _draw_seam(root: Path, submission: Path, picture: Path) -> None:
    """Each sequence's frame with the most people across the seam, turned to put the seam in the middle."""
    strips = []
    for stem, poses in Submission(submission).items():
        frames = poses.by_image()
        best = max(frames, key=lambda i: cylinder.crosses_seam(frames[i].boxes, PANORAMA_WIDTH).sum())
        drawn = draw_poses(
            read_image(root / "images" / View(stem).file_name(best)), frames[best], JRDB, width=PANORAMA_WIDTH
        )
        strips.append(cylinder.columns(drawn, -PANORAMA_WIDTH // 4, PANORAMA_WIDTH // 4))
    write_image(picture, np.concatenate(strips))
