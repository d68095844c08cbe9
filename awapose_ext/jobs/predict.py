"""The job behind `awapose predict`: what is left to do, and which process does it."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING

from tqdm import tqdm

from awapose_ext import __version__
from awapose_ext.errors import InputError
from awapose_ext.formats.images import image_size
from awapose_ext.formats.ledger import content_hash
from awapose_ext.formats.outputs import named
from awapose_ext.formats.recording import Recording
from awapose_ext.formats.recordings import open_recording
from awapose_ext.jobs.inputs import ImageInput, Plan, VideoInput
from awapose_ext.jobs.predict_photos import chunks_of, finished_photos, predict_photos
from awapose_ext.jobs.predict_video import Outcome, UnreadableError, finished_video, predict_video
from awapose_ext.jobs.prediction_run import STATE_FOLDER, Report, Run
from awapose_ext.jobs.ranks import ALONE, Ranks
from awapose_ext.jobs.tracks import TrackSettings
from awapose_ext.jobs.video_files import DRAW_THRESHOLD, Written

if TYPE_CHECKING:
    from awapose_ext.predictor import Predictor

log = logging.getLogger(__name__)


def _share_videos(videos: dict[VideoInput, Recording], ranks: Ranks) -> list[VideoInput]:
    """Give each video, longest first, to the process with the fewest frames so far."""
    loads, owners = [0] * ranks.size, {}
    for source in sorted(videos, key=lambda source: -videos[source].length):
        owners[source] = loads.index(min(loads))
        loads[owners[source]] += videos[source].length + 1
    return [source for source in videos if owners[source] == ranks.rank]


def _open_videos(sources: Sequence[VideoInput], fps: float | None, report: Report) -> dict[VideoInput, Recording]:
    videos = {}
    for source in sources:
        try:
            videos[source] = open_recording(source.path, source.photos, fps)
        except InputError as error:
            report.add_failure(source.path, error)
    return videos


def _sizes(images: Sequence[ImageInput], videos: Iterable[Recording]) -> Counter[tuple[int, int]]:
    """How many frames have each width and height."""
    sizes: Counter[tuple[int, int]] = Counter()
    for image in images:
        with suppress(InputError):  # it is reported when its turn comes
            sizes[image_size(image.path)] += 1
    for video in videos:
        sizes[video.width, video.height] += video.length
    return sizes


def _add(report: Report, source: VideoInput, outcome: Outcome) -> None:
    report.written.append(Written(source.results[0], *outcome.counts))
    report.failures += outcome.faults


def predict_files(
    predictor: Predictor,
    plan: Plan,
    *,
    ranks: Ranks = ALONE,
    draw_threshold: float = DRAW_THRESHOLD,
    tracks: TrackSettings | None = None,
    fps: float | None = None,
) -> Report:
    """Carry out a plan from `plan_outputs`. An unreadable input is reported, and the rest are finished.

    It skips what an earlier run finished with the same model and settings, and goes on where one stopped. `fps` is for
    stacks and folders of frames. Every process returns the whole job's report.
    """
    whole, tracks = Report(failures=list(plan.failures)), tracks or TrackSettings()
    settings = (__version__, plan.boxes and content_hash(plan.boxes.path), draw_threshold)
    for_photos = named(predictor.fingerprint, settings)  # before `settle`, which goes by what else there is to do
    for_videos = named(for_photos, tracks, fps)
    videos = _open_videos(plan.videos, fps, whole)
    sizes = None if predictor.detector is None else _sizes(plan.images, videos.values())
    predictor.settle(len(plan.images) + sum(video.length for video in videos.values()), sizes)

    photos, skipped = finished_photos(plan, for_photos), 0
    for source in list(videos):
        if outcome := finished_video(plan, source, for_videos):
            _add(whole, source, outcome)
            plan.outputs.keep(source.results)
            skipped += bool(videos.pop(source))
    ranks.check_same((len(plan.images), len(photos), [source.name for source in videos]), "the inputs that they find")
    if (photos or skipped) and ranks.leads:
        log.info(f"Skipping {len(photos):,} photos and {skipped:,} videos, which are finished with the same settings.")

    mine, chunks = _share_videos(videos, ranks), chunks_of([image for image in plan.images if image.id not in photos])
    total = sum(map(len, ranks.share(chunks))) + sum(videos[source].length for source in mine)
    with plan.outputs.writing() if ranks.leads else nullcontext():
        ranks.gather(None)  # no process writes before the files are claimed
        with tqdm(total=total, unit="frame", disable=None if ranks.leads else True) as progress:
            run = Run(
                predictor, plan, tracks, draw_threshold, named(predictor.fingerprint, settings), progress, Report()
            )
            predict_photos(run, photos, for_photos, ranks)
            for source in mine:
                try:
                    _add(run.report, source, predict_video(run, source, videos[source], for_videos))
                except UnreadableError as error:
                    run.report.add_failure(source.path, error)
        for report in ranks.gather(run.report):
            whole.written += report.written
            whole.failures += report.failures
            whole.unread += report.unread
        plan.outputs.leave_out(plan.known_as[path] for path in whole.unread)
    with suppress(OSError):
        (plan.poses_json.parent / STATE_FOLDER).rmdir()
    return Report(sorted(whole.written, key=lambda file: file.path), sorted(whole.failures), whole.unread)
