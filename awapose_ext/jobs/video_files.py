"""The files that a video's poses are written to, by `predict` and `tracks` alike."""

import logging
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from awapose_ext.drawing.overlay import draw_poses
from awapose_ext.errors import optional
from awapose_ext.formats.dlc_video import writing_dlc_tables
from awapose_ext.formats.poses_file import writing_poses
from awapose_ext.formats.recording import Recording
from awapose_ext.formats.sleap import SleapVideo, write_sleap
from awapose_ext.formats.video_result import VideoResult
from awapose_ext.poses import FILLED, Array, Poses
from awapose_ext.reports.video_summary import VideoSummary, centres
from awapose_ext.tracking.search import confidence

log = logging.getLogger(__name__)

FORMATS = ("json", "csv", "h5", "slp")
DEFAULT_FORMATS = ("json", "csv")
SUMMARIES = "summaries"
DRAW_THRESHOLD = 0.3
_TRAIL_SECONDS = 1.0
_NEEDS = dict(h5=("pandas", "tables"), slp=("sleap_io",))


@dataclass(frozen=True)
class VideoFiles:
    json: Path | None = None
    csv: Path | None = None
    h5: Path | None = None
    slp: Path | None = None
    summary: Path | None = None
    drawn: Path | None = None

    @classmethod
    def named(cls, out: Path, stem: object, formats: Collection[str], drawn: Path | None = None) -> "VideoFiles":
        """It checks now, and not after the work, that the libraries for these formats are there."""
        for kind in formats:
            for module in _NEEDS.get(kind, ()):
                optional(module, f"--format {kind}")
        paths = {kind: out / f"{stem}.{kind}" for kind in formats}
        return cls(**paths, summary=out / SUMMARIES / f"{stem}.png", drawn=drawn)

    @property
    def paths(self) -> list[Path]:
        return [path for path in vars(self).values() if path]


@dataclass(frozen=True)
class Written:
    """A file, and how many images or frames, poses and tracks it holds."""

    path: Path
    frames: int
    poses: int
    tracks: int | None = None


def is_animal(result: VideoResult) -> Array:
    """(N,) false for a pose that is only there because every frame was given one."""
    scores = result.poses.scores
    return (confidence(scores) >= (result.info.least_confidence or 0)) | (result.poses.pose_scores == FILLED)


def _extras(part: VideoResult) -> dict[str, list[object]]:
    extras = {} if part.colours is None else {"colour": part.colours.tolist()}
    if part.info.smoothed:
        filled = part.poses.scores == FILLED
        extras["filled"] = [None] * len(filled)
        for row in np.flatnonzero(filled.any(axis=1)).tolist():
            extras["filled"][row] = np.flatnonzero(filled[row]).tolist()
    return extras


@contextmanager
def _overlay(path: Path, video: Recording, threshold: float) -> Iterator[Callable[[VideoResult], None]]:
    """A lost frame is black, so that the others keep their numbers."""
    from awapose_ext.formats.video import writing_video  # only videos need PyAV

    trails: dict[int, deque[tuple[float, Array]]] = defaultdict(deque)
    frames, black = video.read(), np.zeros((video.height, video.width, 3), np.uint8)
    with writing_video(path, video.width, video.height, video.rate, video.pixel_aspect) as add_frame:

        def add(part: VideoResult) -> None:
            places = centres(part)
            for photo, frame in zip(part.frames, frames, strict=False):
                rows = slice(*np.searchsorted(part.poses.image_ids, (photo.id, photo.id + 1)))
                shown = {}
                for track, place in zip(part.poses.track_ids[rows].tolist(), places[rows], strict=True):
                    trails[track].append((frame.time, place))
                    while trails[track][0][0] < frame.time - _TRAIL_SECONDS:
                        trails[track].popleft()
                    shown[track] = np.array([place for _, place in trails[track]])
                rgb = black if frame.rgb is None else frame.rgb
                add_frame(
                    draw_poses(
                        rgb, part.poses[rows], part.skeleton, width=part.cylinder, threshold=threshold, trails=shown
                    )
                )

        yield add


def write_video_files(
    files: VideoFiles,
    parts: Iterable[VideoResult],
    *,
    video: Recording | None = None,
    max_individuals: int | None = None,
    draw_threshold: float = DRAW_THRESHOLD,
) -> Written:
    """Write a video's consecutive parts, whose poses have ids and track ids."""
    rest = iter(parts)
    first = next(rest)
    skeleton, info, frame = first.skeleton, first.info, first.frames[0]
    summary, kept, tracks, frames, poses, unsure = VideoSummary(), [], set(), 0, 0, 0
    with ExitStack() as stack:
        tables = [path for path in (files.csv, files.h5) if path]
        json = files.json and stack.enter_context(writing_poses(files.json, skeleton, info, keep_ids=True))
        add_rows = stack.enter_context(writing_dlc_tables(tables, skeleton, max_individuals)) if tables else None
        draw = stack.enter_context(_overlay(files.drawn, video, draw_threshold)) if files.drawn and video else None
        for part in chain([first], rest):
            if json:
                json.extend(part.frames, part.poses, _extras(part))
            animals = part.select(is_animal(part))
            if add_rows:
                add_rows(part.frame_ids, animals.poses)
            if draw:
                draw(animals)
            summary.add(animals)
            kept += [animals.poses] if files.slp else []
            tracks.update(part.poses.track_ids.tolist())
            frames, poses, unsure = (
                frames + len(part.frames),
                poses + len(part.poses),
                unsure + len(part.poses) - len(animals.poses),
            )
    name = frame.file_name.rpartition("#")[0] or frame.file_name
    if files.slp:
        source = [str(path) for path in video.files] if video and video.path.is_dir() else info.video or name
        write_sleap(
            files.slp, [SleapVideo(source, (frames, frame.height, frame.width), Poses.concatenate(kept))], skeleton
        )
    if files.summary:
        summary.write(files.summary, name, (frame.width, frame.height), info.fps or 1)
        if unsure:
            log.info(f"{name}: the model sees no animal in {unsure:,} frames. Only the JSON has their poses.")
    return Written(files.paths[0], frames, poses, len(tracks))
