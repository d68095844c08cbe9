"""Check a JRDB-Pose submission against the frames it is for.

The rules are inferred from the official evaluator, not from the leaderboard's website.
"""

import codecs
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from awapose_ext.errors import InputError, some
from awapose_ext.formats import jrdb_layout as layout
from awapose_ext.formats.jrdb_layout import View
from awapose_ext.formats.jrdb_poses import PredictionFile, Record, decode_predictions, predicted_poses, read_labels
from awapose_ext.formats.jrdb_submission import Submission
from awapose_ext.poses import Array, Poses
from awapose_ext.scoring.views import Names, per_camera

MAX_TRACK_ID = 1_000_000
"""The evaluator wants small ids and states no bound. This one is above a new id for every pose of a sequence."""


@dataclass
class Validation:
    """`problems` are what the leaderboard would reject or crash on; `warnings`, what may cost score."""

    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    files: int = 0
    frames: int = 0
    poses: int = 0


def _records(mask: Array, text: str) -> Iterator[str]:
    """One message for all the records that a mask picks, if it picks any."""
    if mask.any():
        more = f" (and {mask.sum() - 1:,} more)" if mask.sum() > 1 else ""
        yield f"annotations[{mask.argmax()}]{more}: {text}"


def _archive_problems(submission: Submission, available: list[View], wanted: list[View]) -> Iterator[str]:
    if not submission.zipped:
        yield "is not a zip; zip the .json files themselves"
    files = set(submission.members.values())
    if nested := sorted(name for name in files if "/" in name or "\\" in name):
        yield f"has files inside a folder ({some(nested, 2)}); zip the .json files themselves, not their folder"
    if litter := [name for name in submission.names if name not in files and not (nested and name.endswith("/"))]:
        yield f"holds more than predictions ({some(litter)}); make it with `zip -j FILE.zip FOLDER/*.json`"
    if capitals := sorted(name for name in files if not name.endswith(".json")):
        yield f"has {some(capitals)}; write .json in lower case"
    if missing := [f"{view.stem}.json" for view in wanted if view.stem not in submission]:
        yield f"lacks {some(missing)}; every sequence needs a file, even one with no annotations"
    if unknown := sorted(set(submission) - {view.stem for view in available}):
        yield f"has files for sequences that the data lacks ({some(unknown)}); remove them, or check --data"


def _file_problems(
    file: PredictionFile | list[Record], poses: Poses, frames: Collection[int], tracks: bool
) -> Iterator[str]:
    if isinstance(file, list):
        yield 'is a bare list; write {"annotations": [...]}'
    elif len(file.images):
        yield "has an `images` key; remove it"
    records = file if isinstance(file, list) else file.annotations
    for key, fix in (("bbox", "add x, y, width and height"), ("score", "add one")):
        yield from _records(np.array([getattr(record, key) is None for record in records]), f"no {key}; {fix}")
    decimal = np.array([float in (type(record.image_id), type(record.track_id)) for record in records], bool)
    yield from _records(decimal, "an id has a decimal point; write image_id and track_id as integers")
    untracked = np.array([record.track_id is None for record in records], bool)
    if tracks:
        yield from _records(untracked, "no track_id; add one, or pass --no-tracks if it is not for tracking")
    odd = ~untracked & ((poses.track_ids < 0) | (poses.track_ids > MAX_TRACK_ID))
    yield from _records(odd, f"track_id is outside 0 to {MAX_TRACK_ID:,}; number the tracks from 0")
    stray = ~np.isin(poses.image_ids, list(frames))
    yield from _records(
        stray,
        f"image_id {some(np.unique(poses.image_ids[stray]))} is not a frame; ids run from {min(frames, default=0)} "
        f"to {max(frames, default=0)} here, each the frame's number + 1",
    )


def _file_warnings(view: View, poses: Poses, frames: Collection[int], labelled: Collection[int]) -> Iterator[str]:
    if not len(poses):
        yield "has no predictions"
    if view.cylinder is not None:
        x = poses.keypoints[..., 0]
        outside = ((x < 0) | (x >= view.cylinder)).any(axis=1)
        yield from _records(outside, f"x is off the panorama and scores as a miss; write it modulo {view.cylinder}")
    order = np.argsort(poses.image_ids, kind="stable")
    rising = np.zeros(len(poses), bool)
    rising[order[1:]] = (np.diff(poses.image_ids[order]) == 0) & (np.diff(poses.pose_scores[order]) > 0)
    yield from _records(rising, "follows a lower score in its frame; AP goes by file order, so put the best first")
    unlabelled = np.isin(poses.image_ids, list(set(frames) - set(labelled)))
    yield from _records(unlabelled, "on a frame that the labels lack, where the official AP and tracking code crash")


def validate_submission(path: Path, root: Path, *, sequences: Names = None, tracks: bool = True) -> Validation:
    """Find everything that is wrong with a zip. An archive or a `root` that cannot be read at all is an `InputError`.

    Args:
        root: Holds `images/`, which says what sequences and frames there are. Without it, `labels/` does.
        sequences: Check only these, in place of all that `root` has.
        tracks: Whether every pose needs a `track_id`.
    """
    submission = Submission(path)
    cameras = per_camera(list(submission), path)
    by_labels = (root / "labels").is_dir() and not (root / "images").is_dir()
    available = (layout.labelled_views if by_labels else layout.image_views)(root, cameras)
    wanted = layout.select_views(available, sequences, root)
    result = Validation([f"{path}: {text}" for text in _archive_problems(submission, available, wanted)])
    for view in (view for view in wanted if view.stem in submission):
        source, label_file = submission.source(view.stem), layout.pose_file(root, view)
        labelled = list(read_labels(label_file).frames) if label_file.is_file() else None
        frames = (labelled or []) if by_labels else list(layout.list_frames(root, view))
        try:
            data = submission.read(view.stem)
            file = decode_predictions(data, source)
            poses = predicted_poses(file, source)
        except InputError as error:
            result.problems.append(str(error))
            continue
        if data.startswith(codecs.BOM_UTF8):
            result.problems.append(f"{source}: starts with a byte order mark, which json.load refuses; save it without")
        result.problems += [f"{source}: {text}" for text in _file_problems(file, poses, frames, tracks)]
        result.warnings += [f"{source}: {text}" for text in _file_warnings(view, poses, frames, labelled or frames)]
        result.files += 1
        result.frames += len(frames)
        result.poses += len(poses)
    return result
