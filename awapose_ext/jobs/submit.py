"""The job behind `awapose submit`: JRDB's frames to a validated zip for the pose and pose-tracking leaderboards."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from awapose_ext.errors import InputError
from awapose_ext.formats import jrdb_layout as layout
from awapose_ext.formats.files import check_writable, replacing
from awapose_ext.formats.jrdb_boxes import read_detections
from awapose_ext.formats.jrdb_layout import View
from awapose_ext.formats.jrdb_poses import read_labels
from awapose_ext.formats.jrdb_submission import as_submitted, write_zip
from awapose_ext.formats.outputs import Outputs, located, one_output
from awapose_ext.formats.resume_state import read_chunk, remove_state, state_folder
from awapose_ext.jobs.ranks import ALONE, Ranks
from awapose_ext.jobs.sequences import Footage, estimate, find_footage
from awapose_ext.options import POSE_THRESHOLD
from awapose_ext.poses import Poses
from awapose_ext.scoring.threshold import Curve, ospa_curve
from awapose_ext.scoring.validation import Validation, validate_submission
from awapose_ext.scoring.views import Names
from awapose_ext.skeletons import JRDB
from awapose_ext.tracking.joining import identify
from awapose_ext.tracking.tracker import Tracker

if TYPE_CHECKING:
    from awapose_ext.predictor import Predictor

log = logging.getLogger(__name__)

FRAME_RATE = 15


@dataclass(frozen=True)
class Plan:
    """The views to submit, and the labelled ones under `labelled_root` on which to pick the threshold, if any."""

    root: Path
    out: Path
    footage: list[Footage]
    labelled_root: Path | None
    validation: list[Footage]
    output: Outputs


@dataclass(frozen=True)
class Result:
    """`curve` is there if the threshold was picked."""

    threshold: float
    curve: Curve | None
    validation: Validation


def _validation_views(root: Path, cameras: bool, names: Names) -> list[View]:
    views = layout.select_views(layout.labelled_views(root, cameras), names, root / "labels")
    for view in views:
        read_labels(layout.pose_file(root, view))  # a damaged file should stop the run now, not after hours
    return views


def plan_submission(
    root: Path,
    out: Path,
    *,
    cameras: bool = False,
    sequences: Names = None,
    boxes: Path | None = None,
    drop_last_frame: bool = False,
    labelled_root: Path | None = None,
    validation: Names = "paper",
    protected: Sequence[Path] = (),
    overwrite: bool = False,
) -> Plan:
    """Find the frames and check all that can be checked without a model. `out` may not replace a `protected` file."""
    if out.suffix.lower() != ".zip" or out.is_dir():
        raise InputError(f"{out}: --out must name a file that ends in .zip")
    views = layout.select_views(layout.image_views(root, cameras), sequences, root / "images")
    held_out = _validation_views(labelled_root, cameras, validation) if labelled_root else []
    found = read_detections(boxes, list(dict.fromkeys(views + held_out))) if boxes else {}
    footage = [find_footage(root, view, found.get(view), drop_last_frame) for view in views]
    tuning = [find_footage(labelled_root, view, found.get(view)) for view in held_out] if labelled_root else []
    inputs = [located(root / "images" / view.image_folder, out.parent) for view in views]
    output = one_output(out, inputs, overwrite=overwrite, reads=[*protected, *([boxes] if boxes else [])])
    return Plan(root, out, footage, labelled_root, tuning, output)


def _load(files: Sequence[Path]) -> Poses:
    return Poses.concatenate([Poses.empty(len(JRDB)), *(read_chunk(path, len(JRDB))[0] for path in files)])


def _tracked(footage: Footage, poses: Poses, seam: bool) -> Poses:
    width, poses = footage.size[0] if seam else None, poses[np.argsort(poses.image_ids, kind="stable")]
    times = poses.image_ids / FRAME_RATE
    poses = Tracker(JRDB, FRAME_RATE, width).follow(poses, times)
    return poses.with_(track_ids=identify(poses, times, 1 / FRAME_RATE, width=width))


def _finish(plan: Plan, files: dict[Footage, list[Path]], threshold: float, seam: bool) -> Result:
    curve = None
    if plan.labelled_root:
        raw = {one.view.stem: as_submitted(one.view, _load(files[one])) for one in plan.validation}
        curve = ospa_curve(plan.labelled_root, raw, sequences=list(raw))
        threshold = curve.best

    def kept(footage: Footage) -> tuple[View, Poses]:
        poses = _load(files[footage])
        return footage.view, _tracked(footage, poses[poses.pose_scores >= threshold], seam)

    with plan.output.writing(), replacing(plan.out) as draft:
        write_zip(draft, map(kept, plan.footage))
        checked = validate_submission(draft, plan.root, sequences=[one.view.stem for one in plan.footage])
        if checked.problems:
            raise InputError("\n  ".join([f"{plan.out}: not written, as it would be invalid:", *checked.problems]))
    for warning in checked.warnings:
        log.warning(f"warning: {warning.replace(draft.name, plan.out.name)}")
    return Result(threshold, curve, checked)


def make_submission(
    predictor: Predictor, plan: Plan, *, threshold: float = POSE_THRESHOLD, seam: bool = True, ranks: Ranks = ALONE
) -> Result | None:
    """Carry out a plan from `plan_submission`, going on from where an earlier run stopped. Only rank 0 gets a result.

    Args:
        predictor: Gives JRDB's skeleton. With `pose_threshold=0`, any threshold can be tried on its poses.
        threshold: Poses that score less are left out. A plan with validation scenes picks its own.
        seam: Whether panoramas are cylinders to the detector, the pose model and the tracker.
    """
    if not predictor.skeleton.same_keypoints(JRDB):
        raise InputError(f"the predictor gives the skeleton {predictor.skeleton.name!r}; make it with skeleton='jrdb'")
    predictor.panorama = seam = seam and plan.footage[0].view.cylinder is not None
    folder = state_folder(plan.out)
    check_writable(folder)
    files = estimate(predictor, plan.validation + plan.footage, folder, ranks)
    if not ranks.leads:
        return None
    result = _finish(plan, files, threshold, seam)
    remove_state(folder)
    return result
