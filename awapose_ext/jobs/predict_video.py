"""One video of `awapose predict`: its raw poses chunk by chunk, and then its tracks and files."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, groupby, islice
from pathlib import Path

import msgspec
import numpy as np

from awapose_ext.errors import InputError, some
from awapose_ext.formats.files import printable
from awapose_ext.formats.labels import Info, Photo
from awapose_ext.formats.recording import CutShortError, Frame, Recording
from awapose_ext.formats.resume_state import Notes, chunk_path, read_chunk, remove_state, write_chunk
from awapose_ext.formats.video_result import VideoResult
from awapose_ext.jobs.chunks import chunk_key, file_identity, saved_chunk
from awapose_ext.jobs.inputs import Plan, VideoInput
from awapose_ext.jobs.prediction_run import Run, is_newer, rounded
from awapose_ext.jobs.tracks import retrack
from awapose_ext.jobs.video_files import VideoFiles, write_video_files
from awapose_ext.poses import Array, Poses
from awapose_ext.tracking.search import Follower, confidence
from awapose_ext.tracking.signatures import body_colours
from awapose_ext.tracking.tracker import Tracker

log = logging.getLogger(__name__)

FRAMES_PER_CHUNK = 32
_SHARE_OF_BEST = 0.55


class UnreadableError(InputError):
    """Spoils one input, where an error in writing spoils the run."""


class Outcome(msgspec.Struct):
    """What is reported of a video, also by a rerun that skips it."""

    counts: tuple[int, int, int]
    faults: list[str]


def finished_video(plan: Plan, source: VideoInput, recipe: str) -> Outcome | None:
    entries = [plan.outputs.finished(path, recipe) for path in source.results]
    known = entries[0] and entries[0].inputs == {plan.known_as[source.path]}
    if not (all(entries) and entries[0] and known and is_newer(source.results[0], [source.path, *source.photos])):
        return None
    return msgspec.convert(entries[0].summary, Outcome)


def _compute(
    run: Run, source: VideoInput, video: Recording, frames: Iterator[Frame], follower: Follower
) -> tuple[Poses, Notes]:
    """The next chunk. One of fewer than `FRAMES_PER_CHUNK` frames is the last."""
    photos, faults, parts, colours = [], [], [Poses.empty(len(run.predictor.skeleton))], []

    def sound() -> Iterator[tuple[int, Array, Array | None]]:
        try:
            for number, time, rgb in islice(frames, FRAMES_PER_CHUNK):
                photos.append(
                    Photo(number, f"{source.name}#{number}", video.width, video.height, time=time, lost=rgb is None)
                )
                if rgb is not None:
                    yield number, rgb, run.boxes_of(source.path, rgb, number)
        except CutShortError as error:
            faults.append(("", str(error).encode(errors="backslashreplace").decode()))
        except InputError as error:
            raise UnreadableError(error) from None

    for number, rgb, poses in run.predictor.stream(sound(), video=follower):
        parts.append(poses.with_(image_ids=number))
        colours += body_colours(rgb, poses, video.width if run.predictor.panorama else None).ravel().tolist()
        run.progress.update()
    return rounded(Poses.concatenate(parts)), Notes(tuple(photos), tuple(colours), follower.state, tuple(faults))


def _estimate(run: Run, source: VideoInput, video: Recording, folder: Path) -> list[Path]:
    """The chunks' files. Those that an earlier run saved are not computed again."""
    identity = chunk_key(run.fingerprint, [source.name, video.rate, FRAMES_PER_CHUNK, *map(file_identity, video.files)])
    paths, frames, follower = [], None, Follower()
    for start in count(0, FRAMES_PER_CHUNK):
        paths.append(chunk_path(folder, chunk_key(identity, [start])))
        if frames is None and (chunk := saved_chunk(paths[-1], len(run.predictor.skeleton))):
            follower = Follower(chunk[1].follower)
            run.progress.update(len(chunk[1].frames))
        else:
            if frames is None and start:
                log.info(f"Resuming {source.path} at frame {start:,}.")
            frames = frames or video.read(range(start, 1 << 62))
            write_chunk(paths[-1], *(chunk := _compute(run, source, video, frames, follower)))
        if len(chunk[1].frames) < FRAMES_PER_CHUNK:
            break
    return paths


@dataclass
class _Gaps:
    """The frames that could not be decoded, and those before which the camera dropped some."""

    step: float
    lost: list[int] = field(default_factory=list)
    skips: list[Photo] = field(default_factory=list)
    dropped: int = 0
    faults: list[str] = field(default_factory=list)
    time: float = 0.0

    def add(self, notes: Notes) -> None:
        self.faults += [text for _, text in notes.faults]
        for frame in notes.frames:
            self.lost += [frame.id] * frame.lost
            if (missing := round(((frame.time or 0) - self.time) / self.step) - 1) > 0:
                self.skips.append(frame)
                self.dropped += missing
            self.time = frame.time or 0

    def messages(self, path: Path) -> list[str]:
        """Those of the faults. Dropped frames are none, since all that the file holds was read."""
        if self.skips:
            places = some((f"frame {frame.id:,} at {frame.time:.2f} s" for frame in self.skips), 3)
            log.warning(
                f"Warning: {path}: {self.dropped:,} frames were dropped in recording, before {places}. "
                "Its rows are not evenly spaced, so take the times from the JSON."
            )
        runs = ([n for _, n in own] for _, own in groupby(enumerate(self.lost), lambda pair: pair[1] - pair[0]))
        names = some((f"{own[0]}" + f" to {own[-1]}" * (len(own) > 1) for own in runs), 10)
        count = (
            "1 frame is lost to damage, and has"
            if len(self.lost) == 1
            else f"{len(self.lost):,} frames are lost to damage, and have"
        )
        return [f"{printable(path)}: {count} no poses: {names}"] * bool(self.lost) + self.faults


def _least_confidence(run: Run, paths: Sequence[Path]) -> float:
    """Below this, a pose that was not detected is taken for none. Models differ, so it goes by the video's best."""
    sample = [read_chunk(path, len(run.predictor.skeleton))[0].scores for path in paths[:: len(paths) // 500 + 1]]
    best = np.quantile(known, 0.95) if len(known := confidence(np.concatenate(sample))) else 0
    return (
        round(max(run.predictor.pose_threshold, _SHARE_OF_BEST * float(best)), 3) if run.predictor.pose_threshold else 0
    )


def _parts(run: Run, video: Recording, paths: Sequence[Path], gaps: _Gaps) -> Iterator[VideoResult]:
    """Chunk by chunk, numbered and tracked."""
    predictor, numbered = run.predictor, 0
    alone = predictor.detector is None and run.plan.boxes is None
    info = Info(pixels="upright", video=printable(video.path), fps=float(video.rate), panorama=predictor.panorama)
    info = msgspec.structs.replace(info, least_confidence=_least_confidence(run, paths) if alone else None)
    tracker = Tracker(predictor.skeleton, float(video.rate), video.width if predictor.panorama else None)
    for path in paths:
        poses, notes = read_chunk(path, len(predictor.skeleton))
        gaps.add(notes)
        part = VideoResult(
            predictor.skeleton, info, list(notes.frames), poses, None if alone else np.reshape(notes.colours, (-1, 3))
        )
        poses = poses.with_(track_ids=0) if alone else tracker.follow(poses, part.pose_times)
        yield replace(part, poses=poses.with_(ids=numbered + 1 + np.arange(len(poses))))
        numbered += len(poses)


def predict_video(run: Run, source: VideoInput, video: Recording, recipe: str) -> Outcome:
    folder, gaps = run.state_folder(source.results[0]), _Gaps(1 / float(video.rate))
    parts = _parts(run, video, _estimate(run, source, video, folder), gaps)
    if source.raw:
        raw = VideoResult.concatenate(list(parts))
        write_video_files(VideoFiles(json=source.raw), raw.parts())
        parts = retrack(raw, run.tracks, source.path).parts()
    written = write_video_files(
        source.files, parts, video=video, max_individuals=run.tracks.max_individuals, draw_threshold=run.draw_threshold
    )
    outcome = Outcome((written.frames, written.poses, written.tracks or 0), gaps.messages(source.path))
    run.plan.outputs.finish(source.results, recipe, outcome)
    remove_state(folder)
    return outcome
