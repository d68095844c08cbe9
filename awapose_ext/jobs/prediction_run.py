"""What the photos and the videos of one run of `awapose predict` share."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from awapose_ext.formats.outputs import named
from awapose_ext.jobs.inputs import Plan
from awapose_ext.jobs.tracks import TrackSettings
from awapose_ext.jobs.video_files import Written
from awapose_ext.poses import Array, Poses

if TYPE_CHECKING:
    from tqdm import tqdm

    from awapose_ext.predictor import Predictor

STATE_FOLDER = ".awapose-resume"
DIGITS = 3


@dataclass
class Report:
    """What was finished, and a message for each input that could not be read whole. `unread` ones gave nothing."""

    written: list[Written] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    unread: list[Path] = field(default_factory=list)

    def add_failure(self, path: Path, error: object) -> None:
        self.failures.append(str(error))
        self.unread.append(path)


@dataclass(frozen=True)
class Run:
    """`fingerprint` stands for all that decides the raw poses, and `report` is this process's."""

    predictor: Predictor
    plan: Plan
    tracks: TrackSettings
    draw_threshold: float
    fingerprint: str
    progress: tqdm
    report: Report

    def boxes_of(self, source: Path, rgb: Array, frame: int | None = None) -> Array | None:
        return None if self.plan.boxes is None else self.plan.boxes.of(source, rgb, frame)

    def state_folder(self, result: Path) -> Path:
        """One for each result, so that runs on other inputs can share the output folder."""
        return result.parent / STATE_FOLDER / named(result.name)


def is_newer(result: Path, sources: Iterable[Path]) -> bool:
    return all(result.stat().st_mtime_ns >= source.stat().st_mtime_ns for source in sources)


def rounded(poses: Poses) -> Poses:
    """As they are written, so that going on from a file gives what going on from memory does."""
    return poses.with_(
        **{key: getattr(poses, key).round(DIGITS) for key in ("keypoints", "scores", "boxes", "pose_scores")}
    )
