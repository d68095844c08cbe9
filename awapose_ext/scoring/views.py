"""Which views a set of JRDB predictions is scored on, and their labels."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from awapose_ext.errors import InputError, some
from awapose_ext.formats import jrdb_layout as layout
from awapose_ext.formats.jrdb_layout import View
from awapose_ext.formats.jrdb_poses import PoseLabels, checked, read_labels, repeated_track
from awapose_ext.formats.jrdb_submission import Submission
from awapose_ext.poses import Poses
from awapose_ext.skeletons import JRDB

Names = str | Sequence[str] | None
"""Sequence names, file stems and named splits; None for all."""
Frames = Mapping[str, Sequence[int]] | None
"""By view stem, the only image ids to score; None for all."""


def per_camera(stems: Sequence[str], source: object) -> bool:
    """Whether the files' names are cameras' rather than panoramas'."""
    cameras = [stem for stem in stems if View.from_stem(stem).camera is not None]
    if cameras and (stitched := [stem for stem in stems if View.from_stem(stem).camera is None]):
        raise InputError(
            f"{source}: mixes files for panoramas ({some(stitched, 2)}) and for cameras ({some(cameras, 2)}); "
            "keep one kind"
        )
    return bool(cameras)


def choose_views(
    root: Path, predictions: Mapping[str, Poses], sequences: Names, frames: Frames
) -> tuple[list[View], list[str]]:
    """The labelled views to score, each of which has predictions, and notes on what is left out."""
    source = predictions if isinstance(predictions, Submission) else "the predictions"
    labelled = layout.labelled_views(root, per_camera(list(predictions), source))
    views = layout.select_views(labelled, sequences, root / "labels")
    notes = []
    if frames is not None:
        views = layout.select_views(views, list(frames), root / "labels")
    else:
        cameras, named = (
            {View.from_stem(stem).camera for stem in predictions},
            layout.resolve_sequences(sequences or []),
        )
        others = [view for view in views if view.camera not in {*cameras, None} and view.stem not in named]
        rest = [view for view in views if view not in others]
        if others and {view.sequence for view in others} <= {view.sequence for view in rest}:
            notes.append(f"Not scored: camera {some(sorted({view.camera or 0 for view in others}))}, never predicted.")
            views = rest
    if not views:
        raise InputError(f"{root}: no sequence was chosen for scoring")
    if missing := [f"{view.stem}.json" for view in views if view.stem not in predictions]:
        raise InputError(f"{source}: lacks {some(missing)}; add each, or choose what to score with --sequences")
    if unlabelled := sorted(set(predictions) - {view.stem for view in labelled}):
        notes.append(f"Not scored, for want of labels: {some(unlabelled)}.")
    return views, notes


def load_views(
    root: Path, predictions: Mapping[str, Poses], views: Sequence[View], frames: Frames
) -> Iterator[tuple[View, PoseLabels, Poses]]:
    """Each view with its labels and checked predictions, one at a time."""
    for view in views:
        labels, poses = read_labels(layout.pose_file(root, view)), predictions[view.stem]
        if not isinstance(predictions, Submission):  # whose reader has checked the same
            where = f"the predictions for {view.stem}"
            if poses.keypoints.shape[1] != len(JRDB):
                raise InputError(f"{where}: have {poses.keypoints.shape[1]} keypoints; JRDB-Pose has {len(JRDB)}")
            checked(poses.keypoints, "keypoints", f"{where}: annotations")
            if repeat := repeated_track(poses):
                raise InputError(f"{where}: {repeat}")
        if frames is not None:
            labels, poses = labels.select(frames[view.stem]), poses[np.isin(poses.image_ids, frames[view.stem])]
        yield view, labels, poses
