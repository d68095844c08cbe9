"""The job behind `awapose predict`: images and videos to COCO JSON, DeepLabCut CSV and overlays."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from awapose_ext.drawing.overlay import draw_poses
from awapose_ext.errors import InputError
from awapose_ext.formats.dlc_video import writing_dlc_csv
from awapose_ext.formats.images import image_size, read_image, write_image
from awapose_ext.formats.labels import Info, Photo
from awapose_ext.formats.ledger import content_hash
from awapose_ext.formats.poses_file import writing_poses
from awapose_ext.jobs.given_boxes import GivenBoxes
from awapose_ext.jobs.inputs import ImageInput, Plan, VideoInput
from awapose_ext.jobs.ranks import ALONE, Ranks
from awapose_ext.poses import Array, Poses
from awapose_ext.tracking.tracker import Tracker

if TYPE_CHECKING:
    from awapose_ext.formats.video import Video
    from awapose_ext.predictor import Predictor

DRAW_THRESHOLD = 0.3
IMAGES_PER_CHUNK = 64
"""Images are batched within such chunks only, so that results do not depend on how many processes share them."""
_DIGITS = 3
_BACKLOG = 4


@dataclass(frozen=True)
class Written:
    """A JSON file, and how many images or frames, poses and tracks it holds."""

    path: Path
    frames: int
    poses: int
    tracks: int | None = None


@dataclass
class Report:
    """What was finished, and a message for each input that could not be read. `unread` has the paths of those."""

    written: list[Written] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    unread: list[Path] = field(default_factory=list)

    def add_failure(self, path: Path, error: InputError) -> None:
        self.failures.append(str(error))
        self.unread.append(path)


class _UnreadableError(InputError):
    """Spoils one input, where an error in writing spoils the run."""


@contextmanager
def _in_background() -> Iterator[Callable[..., None]]:
    """Yield `later(function, *args)`, which runs calls in order on another thread, with only a few waiting."""
    pending: deque[Future[None]] = deque()
    with ThreadPoolExecutor(1) as pool:

        def later(function: Callable[..., None], *args: object) -> None:
            pending.append(pool.submit(function, *args))
            if len(pending) > _BACKLOG:
                pending.popleft().result()

        yield later
        for call in pending:
            call.result()


@dataclass
class _Job:
    predictor: Predictor
    progress: tqdm
    draw_threshold: float
    max_individuals: int | None
    boxes: GivenBoxes | None
    report: Report

    def boxes_of(self, source: Path, rgb: Array, frame: int | None = None) -> Array | None:
        return None if self.boxes is None else self.boxes.of(source, rgb, frame)

    def overlay(self, rgb: Array, poses: Poses) -> Array:
        width = rgb.shape[1] if self.predictor.panorama else None
        return draw_poses(rgb, poses, self.predictor.skeleton, width=width, threshold=self.draw_threshold)

    def images(self, chunk: Sequence[ImageInput]) -> list[tuple[Photo, Poses]]:
        def frames() -> Iterator[tuple[ImageInput, Array, Array | None]]:
            for image in chunk:
                try:
                    yield image, (rgb := read_image(image.path)), self.boxes_of(image.path, rgb)
                except InputError as error:
                    self.report.add_failure(image.path, error)

        def draw(path: Path, rgb: Array, poses: Poses) -> None:
            write_image(path, self.overlay(rgb, poses))

        results = []
        with _in_background() as later:
            for image, rgb, poses in self.predictor.stream(frames()):
                seen = bool(self.predictor.trained_on) and content_hash(image.path) in self.predictor.trained_on
                results.append((Photo(image.id, image.name, rgb.shape[1], rgb.shape[0], trained_on=seen), poses))
                if image.drawn:
                    later(draw, image.drawn, rgb, poses)
                self.progress.update()
        self.progress.update(len(chunk) - len(results))
        return results

    def all_images(self, plan: Plan, ranks: Ranks) -> None:
        """In each round every process takes one chunk, and rank 0 writes them in order."""
        info = Info(image_root=plan.image_root, pixels="upright")
        writer = None
        with ExitStack() as files:
            for start in range(0, len(plan.images), IMAGES_PER_CHUNK * ranks.size):
                first = start + IMAGES_PER_CHUNK * ranks.rank
                chunks = ranks.gather(self.images(plan.images[first : first + IMAGES_PER_CHUNK]))
                for photo, poses in (result for chunk in chunks for result in chunk if ranks.leads):
                    # Opened for the first result, so that a run in which nothing is readable replaces nothing.
                    writer = writer or files.enter_context(
                        writing_poses(plan.poses_json, self.predictor.skeleton, info, digits=_DIGITS)
                    )
                    writer.add(photo, poses)
        if writer:
            self.report.written.append(Written(plan.poses_json, writer.photo_count, writer.pose_count))

    def video(self, source: VideoInput, video: Video) -> None:
        from awapose_ext.formats.video import writing_video

        def frames() -> Iterator[tuple[int, Array, Array | None]]:
            try:
                yield from ((n, rgb, self.boxes_of(source.path, rgb, n)) for n, rgb in enumerate(video.frames()))
            except InputError as error:
                raise _UnreadableError(error) from None

        skeleton = self.predictor.skeleton
        alone = self.predictor.detector is None and self.boxes is None
        tracker = Tracker(skeleton, float(video.rate), video.width if self.predictor.panorama else None)
        with ExitStack() as files:
            writer = files.enter_context(writing_poses(source.json, skeleton, Info(pixels="upright"), digits=_DIGITS))
            add_row = files.enter_context(writing_dlc_csv(source.csv, skeleton, self.max_individuals))
            if source.drawn:
                add_frame = files.enter_context(
                    writing_video(source.drawn, video.width, video.height, video.rate, video.pixel_aspect)
                )
            later = files.enter_context(_in_background())
            for number, rgb, found in self.predictor.stream(frames(), video=True):
                poses = found.with_(track_ids=0) if alone else tracker.update(found)
                writer.add(Photo(number, f"{source.name}#{number}", video.width, video.height), poses)
                add_row(poses)
                if source.drawn:
                    later(lambda *frame: add_frame(self.overlay(*frame)), rgb, poses)
                self.progress.update()
        tracks = 1 if alone else tracker.track_count
        self.report.written.append(Written(source.json, writer.photo_count, writer.pose_count, tracks))


def _share_videos(videos: dict[VideoInput, Video], ranks: Ranks) -> list[VideoInput]:
    """Give each video, longest first, to the process with the fewest frames so far."""
    loads, owners = [0] * ranks.size, {}
    for source in sorted(videos, key=lambda source: -videos[source].length):
        owners[source] = loads.index(min(loads))
        loads[owners[source]] += videos[source].length + 1
    return [source for source in videos if owners[source] == ranks.rank]


def _open_videos(sources: Sequence[VideoInput], report: Report) -> dict[VideoInput, Video]:
    if not sources:
        return {}
    try:
        from awapose_ext.formats.video import open_video  # only videos need PyAV
    except ImportError as error:
        raise InputError(f"{sources[0].path}: reading a video needs PyAV ({error}); pip install 'av>=18,<19'") from None
    videos = {}
    for source in sources:
        try:
            videos[source] = open_video(source.path)
        except InputError as error:
            report.add_failure(source.path, error)
    return videos


def _sizes(images: Sequence[ImageInput], videos: Iterable[Video]) -> Counter[tuple[int, int]]:
    """How many frames have each width and height."""
    sizes: Counter[tuple[int, int]] = Counter()
    for image in images:
        with suppress(InputError):  # it is reported when its turn comes
            sizes[image_size(image.path)] += 1
    for video in videos:
        sizes[video.width, video.height] += video.length
    return sizes


def predict_files(
    predictor: Predictor,
    plan: Plan,
    *,
    ranks: Ranks = ALONE,
    draw_threshold: float = DRAW_THRESHOLD,
    max_individuals: int | None = None,
) -> Report:
    """Carry out a plan from `plan_outputs`. An unreadable input is reported, and the rest are finished.

    Every process returns the whole job's report.
    """
    whole = Report(failures=list(plan.failures))
    videos = _open_videos(plan.videos, whole)
    ranks.check_same((len(plan.images), [source.name for source in videos]), "the inputs that they find")
    sizes = None if predictor.detector is None else _sizes(plan.images, videos.values())
    predictor.settle(len(plan.images) + sum(video.length for video in videos.values()), sizes)

    mine = _share_videos(videos, ranks)
    total = sum(i // IMAGES_PER_CHUNK % ranks.size == ranks.rank for i in range(len(plan.images)))
    total += sum(videos[source].length for source in mine)
    with plan.outputs.writing() if ranks.leads else nullcontext():
        ranks.gather(None)  # no process writes before the files are claimed
        with tqdm(total=total, unit="frame", disable=None if ranks.leads else True) as progress:
            job = _Job(predictor, progress, draw_threshold, max_individuals, plan.boxes, Report())
            job.all_images(plan, ranks)
            for source in mine:
                try:
                    job.video(source, videos[source])
                except _UnreadableError as error:
                    job.report.add_failure(source.path, error)
        for report in ranks.gather(job.report):
            whole.written += report.written
            whole.failures += report.failures
            whole.unread += report.unread
        plan.outputs.leave_out(plan.known_as[path] for path in whole.unread)
    return Report(sorted(whole.written, key=lambda file: file.path), sorted(whole.failures), whole.unread)
