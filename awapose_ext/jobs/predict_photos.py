"""The photos of `awapose predict`: to one poses.json, and overlays."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from awapose_ext.drawing.overlay import draw_poses
from awapose_ext.errors import InputError
from awapose_ext.formats.files import printable
from awapose_ext.formats.images import read_image, write_image
from awapose_ext.formats.labels import Info, Photo
from awapose_ext.formats.ledger import content_hash
from awapose_ext.formats.poses_file import read_predictions, writing_poses
from awapose_ext.formats.resume_state import Notes, chunk_path, read_chunk, remove_state, write_chunk
from awapose_ext.jobs.chunks import chunk_key, file_identity, saved_chunk
from awapose_ext.jobs.inputs import ImageInput, Plan
from awapose_ext.jobs.prediction_run import DIGITS, Run, is_newer, rounded
from awapose_ext.jobs.ranks import Ranks
from awapose_ext.jobs.video_files import Written
from awapose_ext.limits import MAX_FILE_BYTES
from awapose_ext.poses import Array, Poses

log = logging.getLogger(__name__)

IMAGES_PER_CHUNK = 64
"""Images are batched within such chunks only, so that results do not depend on how many processes share them."""
_BACKLOG = 4

Results = dict[int, tuple[Photo, Poses]]
"""By `ImageInput.id`."""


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


def finished_photos(plan: Plan, recipe: str) -> Results:
    """What the earlier poses.json has for photos that have not changed since, if this recipe made it."""
    entry = plan.outputs.finished(plan.poses_json, recipe) if plan.images else None
    if entry is None or plan.poses_json.stat().st_size > MAX_FILE_BYTES:
        return {}
    earlier, results = read_predictions(plan.poses_json), {}
    poses, photos = earlier.poses.by_image(), (earlier.photos or {}).values()
    by_path, by_name = {f"{earlier.info.image_root}/{p.file_name}": p for p in photos}, {p.file_name: p for p in photos}
    for image in plan.images:
        photo = by_path.get(printable(image.path)) or by_name.get(image.name)
        unchanged = plan.known_as[image.path] in entry.inputs and is_newer(plan.poses_json, [image.path])
        if photo and unchanged and (image.drawn is None or plan.outputs.finished(image.drawn, recipe)):
            results[image.id] = photo.with_(id=image.id, file_name=image.name), poses.get(photo.id, earlier.poses[:0])
    return results


def _compute(run: Run, chunk: Sequence[ImageInput], path: Path) -> None:
    predictor, photos, parts, faults = run.predictor, [], [Poses.empty(len(run.predictor.skeleton))], []

    def frames() -> Iterator[tuple[ImageInput, Array, Array | None]]:
        for image in chunk:
            try:
                yield image, (rgb := read_image(image.path)), run.boxes_of(image.path, rgb)
            except InputError as error:
                faults.append((str(image.id), str(error).encode(errors="backslashreplace").decode()))

    def draw(path: Path, rgb: Array, poses: Poses) -> None:
        width = rgb.shape[1] if predictor.panorama else None
        write_image(path, draw_poses(rgb, poses, predictor.skeleton, width=width, threshold=run.draw_threshold))

    with _in_background() as later:
        for image, rgb, poses in predictor.stream(frames()):
            seen = bool(predictor.trained_on) and content_hash(image.path) in predictor.trained_on
            photos.append(Photo(image.id, image.name, rgb.shape[1], rgb.shape[0], trained_on=seen))
            parts.append(poses.with_(image_ids=image.id))
            if image.drawn:
                later(draw, image.drawn, rgb, poses)
            run.progress.update()
    run.progress.update(len(faults))
    write_chunk(path, rounded(Poses.concatenate(parts)), Notes(tuple(photos), faults=tuple(faults)))


def chunks_of(images: Sequence[ImageInput]) -> list[Sequence[ImageInput]]:
    return [images[start : start + IMAGES_PER_CHUNK] for start in range(0, len(images), IMAGES_PER_CHUNK)]


def predict_photos(run: Run, finished: Results, recipe: str, ranks: Ranks) -> None:
    """The processes share the chunks, and rank 0 writes them in order."""
    plan, count, folder = run.plan, len(run.predictor.skeleton), run.state_folder(run.plan.poses_json)
    chunks = chunks_of([image for image in plan.images if image.id not in finished])
    keys = [
        chunk_key(run.fingerprint, ((i, i.path.exists() and file_identity(i.path)) for i in chunk))
        for chunk in chunks
        if ranks.leads
    ]
    paths, resumed = [chunk_path(folder, key) for key in ranks.gather(keys)[0]], 0
    for chunk, path in ranks.share(list(zip(chunks, paths, strict=True))):
        saved = saved_chunk(path, count)
        if saved and not saved[1].faults and all(image.drawn is None or image.drawn.is_file() for image in chunk):
            run.progress.update(len(chunk))
            resumed += len(chunk)
        else:
            _compute(run, chunk, path)
    if (resumed := sum(ranks.gather(resumed))) and ranks.leads:
        log.info(f"Resumed: {resumed:,} photos were already done.")
    if not ranks.leads:
        return

    results, remaining, writer = dict(finished), iter(paths), None
    faults: dict[str, str] = {}
    with ExitStack() as files:
        for image in plan.images:
            if image.id not in results and str(image.id) not in faults:
                poses, notes = read_chunk(next(remaining), count)
                results |= {photo.id: (photo, poses[poses.image_ids == photo.id]) for photo in notes.frames}
                faults |= dict(notes.faults)
            if image.id not in results:
                run.report.add_failure(image.path, faults[str(image.id)])
                continue
            # Opened for the first result, so that a run in which nothing is readable replaces nothing.
            info = Info(image_root=plan.image_root, pixels="upright")
            writer = writer or files.enter_context(
                writing_poses(plan.poses_json, run.predictor.skeleton, info, digits=DIGITS)
            )
            writer.add(*results.pop(image.id))
    plan.outputs.leave_out(plan.known_as[path] for path in run.report.unread)
    if writer:
        drawn = [image.drawn for image in plan.images if image.drawn and str(image.id) not in faults]
        plan.outputs.finish([plan.poses_json, *drawn], recipe)
        run.report.written.append(Written(plan.poses_json, writer.photo_count, writer.pose_count))
    remove_state(folder)
