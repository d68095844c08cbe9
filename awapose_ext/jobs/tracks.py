"""A video's poses tracked as a whole, and smoothed: the job behind `awapose tracks`, and a step of `predict`."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from awapose_ext.errors import InputError
from awapose_ext.formats.files import check_size
from awapose_ext.formats.outputs import Outputs, located
from awapose_ext.formats.recording import ASSUMED_RATE
from awapose_ext.formats.video_result import VideoResult, read_video_result
from awapose_ext.jobs.inputs import distinct_stems, mark_as_ours
from awapose_ext.jobs.video_files import DEFAULT_FORMATS, SUMMARIES, VideoFiles, Written, is_animal, write_video_files
from awapose_ext.limits import MAX_RESULT_BYTES
from awapose_ext.poses import FILLED, NO_ID, Poses
from awapose_ext.tracking.joining import identify
from awapose_ext.tracking.smoothing import smooth_tracks

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrackSettings:
    individuals: int | None = None
    smooth: bool = False
    max_individuals: int | None = None


def retrack(result: VideoResult, settings: TrackSettings, name: object) -> VideoResult:
    """Poses keep their annotation ids. Without `smooth` they keep their coordinates too."""
    step, count = 1 / (result.info.fps or ASSUMED_RATE), len(result.poses)
    if result.info.least_confidence is not None:  # one pose a frame, which is the one animal's or nothing
        result = result.select(is_animal(result))
        tracks = np.zeros(len(result.poses), np.int64)
    else:
        options = dict(count=settings.individuals, width=result.cylinder, colours=result.colours)
        tracks = identify(result.poses, result.pose_times, step, **options)  # type: ignore[arg-type]
    last_id = int(result.poses.ids.max(initial=0))
    result = replace(result, poses=replace(result.poses, track_ids=tracks)).select(tracks != NO_ID)
    if dropped := count - len(result.poses):
        log.info(f"{name}: left out {dropped:,} of {count:,} poses, which fit no animal.")
    if settings.smooth:
        result = _smoothed(result, step)
        log.info(f"{name}: filled in or replaced {np.count_nonzero(result.poses.scores == FILLED):,} points.")
    new = result.poses.ids == NO_ID
    result.poses.ids[new] = last_id + 1 + np.arange(new.sum())
    return replace(result, info=msgspec.structs.replace(result.info, least_confidence=None))


def _smoothed(result: VideoResult, step: float) -> VideoResult:
    decoded = np.array([not frame.lost for frame in result.frames]) | np.isin(result.frame_ids, result.poses.image_ids)
    parts = smooth_tracks(
        result.poses, result.frame_ids[decoded], result.times[decoded], step, result.skeleton, result.cylinder
    )
    rounded = (replace(part, keypoints=part.keypoints.round(3), boxes=part.boxes.round(3)) for part in parts)
    poses = Poses.concatenate([result.poses[:0], *rounded])
    info = msgspec.structs.replace(result.info, smoothed=True)
    return VideoResult(result.skeleton, info, result.frames, poses[np.lexsort((poses.track_ids, poses.image_ids))])


def _completed(result: VideoResult, path: Path, fps: float | None, panorama: bool) -> VideoResult:
    """With times, a frame rate and its seam, which a file need not state."""
    info, frames, poses = result.info, result.frames, result.poses
    timed = not fps and all(frame.time is not None for frame in frames)
    if timed and (np.diff(result.times) <= 0).any():
        raise InputError(f"{path}: the `time` of its images does not rise with their ids; give --fps to ignore it")
    rate = fps or info.fps or (float(1 / np.median(np.diff(result.times))) if timed and len(frames) > 1 else None)
    if rate is None:
        log.warning(f"{path}: has no times, so it is taken to have {ASSUMED_RATE} frames a second; --fps sets another")
    elif not 1e-4 <= rate <= 1e6:
        raise InputError(f"{path}: its frame rate is {rate:g}; give the right one with --fps")
    if not timed:
        frames = [frame.with_(time=round((frame.id - frames[0].id) / (rate or ASSUMED_RATE), 6)) for frame in frames]
    width = frames[0].width
    across = poses[poses.boxes[:, 2] > width] if width and info.panorama is None else poses[:0]
    wraps = bool((across.keypoints[..., 0] + width / 2 < across.boxes[:, :1])[across.scores > 0].any())
    if panorama and not width:
        raise InputError(f"{path}: its images have no `width`, which a panorama needs")
    info = msgspec.structs.replace(info, fps=rate or ASSUMED_RATE, panorama=panorama or wraps or info.panorama)
    return replace(result, info=info, frames=frames)


def track_files(
    results: Sequence[Path],
    out: Path,
    settings: TrackSettings,
    *,
    formats: Collection[str] = DEFAULT_FORMATS,
    fps: float | None = None,
    panorama: bool = False,
    overwrite: bool = False,
) -> tuple[list[Written], list[str]]:
    """What was written, and a message for each result that could not be read."""
    results = list(dict.fromkeys(results))
    for path in results:
        check_size(path, MAX_RESULT_BYTES)
    stems = distinct_stems({Path(path.absolute()): path.absolute().parent for path in results})
    plan = {path: VideoFiles.named(out, stem, formats) for path, stem in zip(results, stems, strict=True)}
    files = {own: [located(path, out)] for path in results for own in plan[path].paths}
    outputs, written, failures = Outputs(out, files, overwrite=overwrite, reads=results), [], []
    mark_as_ours(out / SUMMARIES)
    with outputs.writing():
        for path in results:
            try:
                result = retrack(_completed(read_video_result(path), path, fps, panorama), settings, path)
            except InputError as error:
                failures.append(str(error))
            else:
                written.append(write_video_files(plan[path], result.parts(), max_individuals=settings.max_individuals))
    return written, failures
