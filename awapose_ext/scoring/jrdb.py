"""Every JRDB-Pose score in one call, for `awapose evaluate jrdb` and the registered metric. See docs/scores.md."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from awapose_ext.errors import some
from awapose_ext.formats.jrdb_boxes import BoxLabels, read_boxes
from awapose_ext.formats.jrdb_layout import View, box_file
from awapose_ext.formats.jrdb_poses import PoseLabels, repeated_track
from awapose_ext.poses import NO_ID, Array, Poses
from awapose_ext.scoring.breakdown import summarise, tally
from awapose_ext.scoring.comparison import Comparison
from awapose_ext.scoring.joint_ap import joint_ap
from awapose_ext.scoring.oks_ap import Matches, match, oks_ap
from awapose_ext.scoring.ospa import ospa
from awapose_ext.scoring.tracking import Tracking, track, tracking_scores
from awapose_ext.scoring.views import Frames, Names, choose_views, load_views

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class _Scored:
    """What is kept of a view once its poses are gone."""

    counts: dict[str, int]
    frame_ospa: Array
    joint_ap: Array
    matches: Matches
    tally: dict[str, Array]


def _score_view(view: View, labels: PoseLabels, poses: Poses, boxes: BoxLabels | None, breakdown: bool) -> _Scored:
    comparison = Comparison(view, labels, poses)
    assignment, matches = ospa(comparison), match(comparison)
    counts = {
        "frames": len(labels.frames),
        "labels": len(comparison.labels),
        "predictions": len(comparison.predictions),
        "predictions_left_out": len(poses) - len(comparison.predictions),
        "labels_without_visible_joints": int(comparison.blind.sum()),
    }
    sums = tally(comparison, assignment, matches) if breakdown else {}
    return _Scored(counts, assignment.frames, joint_ap(comparison, boxes), matches, sums)


def _why_untracked(view: View, labels: PoseLabels, poses: Poses) -> str | None:
    for kind, subject in (("predictions", poses), ("labels", labels.poses)):
        if (missing := subject.track_ids == NO_ID).any():
            return f"in the {kind} for {view.stem}, annotations[{missing.argmax()}] has no track_id"
    repeat = repeated_track(labels.poses)
    return repeat and f"in the labels for {view.stem}, {repeat}"


def _scores(views: Sequence[_Scored], tracks: Sequence[Tracking]) -> dict[str, float]:
    frames = np.concatenate([view.frame_ospa for view in views])
    return {
        "OSPA": float(frames.sum() / max(len(frames), 1)),
        "AP": float(np.mean([view.joint_ap for view in views])),
        **oks_ap([view.matches for view in views]),
        **(tracking_scores(tracks) if tracks else {}),
    }


def _count_notes(scored: dict[str, _Scored]) -> list[str]:
    notes = []
    for key, text in (
        ("predictions_left_out", "Predictions left out, on frames that the labels lack"),
        ("labels_without_visible_joints", "Labels with no visible joint, for which OSPA takes all 17"),
    ):
        if found := {stem: view.counts[key] for stem, view in scored.items() if view.counts[key]}:
            notes.append(f"{text}: {sum(found.values()):,}, in {some(found)}.")
    if empty := [stem for stem, view in scored.items() if not view.counts["labels"]]:
        notes.append(f"No labelled pose, so AP counts as 0: {some(empty)}.")
    return notes


def score_jrdb(
    root: Path,
    predictions: Mapping[str, Poses],
    *,
    sequences: Names = None,
    frames: Frames = None,
    tracking: bool = True,
    breakdown: bool = True,
) -> dict[str, Any]:
    """Score predictions against the labels under `root`, holding one view in memory at a time.

    Args:
        predictions: By view stem, as in a `Submission`. Image ids are frame numbers + 1. They are scored as given, and
            the leaderboard's AP depends on their order: `as_submitted` gives the order and wrapping of our own files.
        sequences: Sequence names, file stems or named splits. By default every sequence that has labels.
        frames: By view stem, the only image ids to score. Only these views are scored.
        tracking: Add MOTA, IDF1 and OSPA2 if the predictions have track ids.
        breakdown: Add the tables of where OSPA comes from.

    Returns:
        Plain values, as `--json` prints them: `overall`, `sequences` (the same keys by stem), `counts`, `notes`
        (which are logged too) and `breakdown`.
    """
    views, notes = choose_views(root, predictions, sequences, frames)
    scored: dict[str, _Scored] = {}
    tracks: dict[str, Tracking] = {}
    unboxed, obstacle, any_ids = [], None, False
    for view, labels, poses in load_views(root, predictions, views, frames):
        path = box_file(root, view)
        boxes = read_boxes(path) if path else None
        if boxes is None:
            unboxed.append(view.stem)
        scored[view.stem] = _score_view(view, labels, poses, boxes, breakdown)
        any_ids |= bool((poses.track_ids != NO_ID).any())
        if tracking and not (obstacle := obstacle or _why_untracked(view, labels, poses)):
            tracks[view.stem] = track(view, labels, poses, boxes)

    if unboxed:
        notes.append(f"No box file, so no frame is dropped for want of one and nothing is excused: {some(unboxed)}.")
    if obstacle and any_ids:
        notes.append(f"No tracking scores: {obstacle}.")
    if obstacle or not any_ids:
        tracks = {}
    notes += _count_notes(scored)
    for note in notes:
        log.warning("%s", note)
    parts = list(scored.values())
    counts = {key: sum(part.counts[key] for part in parts) for key in parts[0].counts}
    result = {
        "overall": _scores(parts, list(tracks.values())),
        "sequences": {stem: _scores([part], [tracks[stem]] if tracks else []) for stem, part in scored.items()},
        "counts": counts,
        "notes": notes,
    }
    if breakdown:
        by_joint = np.mean([part.joint_ap for part in parts], axis=0)
        result["breakdown"] = summarise([part.tally for part in parts], counts["frames"], by_joint)
    return result
