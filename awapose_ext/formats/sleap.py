"""SLEAP's `.slp` and `.pkg.slp` files, through sleap-io."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from awapose_ext.errors import InputError, naming, optional, some
from awapose_ext.formats.files import replacing
from awapose_ext.formats.images import to_rgb
from awapose_ext.formats.labels import LabelFile, Labels, Photo, as_labelled
from awapose_ext.formats.recordings import open_recording
from awapose_ext.formats.video_frames import FrameSources, frame_name
from awapose_ext.poses import NO_ID, Array, Poses, rows_by_image
from awapose_ext.skeletons import Skeleton
from awapose_ext.skeletons.sides import is_right

log = logging.getLogger(__name__)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # on a damaged file, h5py and sleap-io raise a dozen types
        raise InputError(f"{path}: cannot be read as a SLEAP file: {error}") from None


def _skeleton(own: Any) -> Skeleton:
    names = tuple(own.node_names)
    pairs = sorted(
        sorted((node.name for node in pair.nodes), key=lambda n: (is_right(n), names.index(n)))
        for pair in own.symmetries
    )
    pairs.sort(key=lambda pair: names.index(pair[0]))
    name = "animal" if not own.name or own.name.startswith("Skeleton-") else own.name
    return Skeleton(name, names, tuple((a, b) for a, b in pairs), tuple(map(tuple, own.edge_names)))


def _frame(video: Any, number: int, path: Path, sources: FrameSources | None) -> Array:
    """By SLEAP's own reader, so that it is the frame that was on the screen. `sources` is None for an embedded one."""
    with _reading(path):
        if video.backend is None:
            if sources:
                if (found := sources.find(video.filename)).suffix.lower() not in (".h5", ".hdf5", ".slp"):
                    open_recording(
                        found, rate=1
                    )  # refuses a playlist, which would have FFmpeg open other files and URLs
                video.replace_filename(str(found), open=False)
            video.open(grayscale=False)
        pixels = np.asarray(video[number])
    if pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{path}: its frames are {pixels.dtype}; export them as photos, with the labels as COCO")
    return to_rgb(np.ascontiguousarray(np.broadcast_to(pixels[..., :3], (*pixels.shape[:2], 3))))


def read_sleap(path: Path, category: str | None, images: Path | None) -> LabelFile:
    """The instances that a user placed or corrected. A model's own are counted and left out."""
    sleap_io = optional("sleap_io", path)
    with _reading(path):
        file = sleap_io.load_slp(str(path.absolute()), open_videos=False)
    used = {
        id(i.skeleton): i.skeleton
        for frame in file
        for i in frame.user_instances
        if category in (None, i.skeleton.name)
    }
    if not used:
        raise InputError(f"{path}: has no instance that a user has labelled; in SLEAP, double-click a predicted one")
    if len({tuple(own.node_names) for own in used.values()}) > 1:
        raise InputError(f"{path}: has the skeletons {some(s.name for s in used.values())}; choose one with --category")
    with naming(path):
        skeleton = _skeleton(next(iter(used.values())))
    sources, place = FrameSources(path, images), {id(video): n for n, video in enumerate(file.videos)}
    frames = sorted(file.user_labeled_frames, key=lambda frame: (place[id(frame.video)], frame.frame_idx))
    photos, points, image_ids = {}, [], []
    for i, frame in enumerate(frames, 1):
        video, number = frame.video, int(frame.frame_idx)
        if embedded := video.filename == str(path.absolute()):
            source = (video.original_video or video).filename
            if isinstance(source, list):  # photos, which may have nothing to do with each other
                photo = Photo(i, source[number].replace("\\", "/") if number < len(source) else f"img{i:06d}.png")
            else:
                stem = sources.stem(source if video.original_video else f"{path.stem}_{place[id(video)]}.slp")
                photo = Photo(i, frame_name(stem, number), video=stem)
        else:
            photo = sources.photo(i, video.filename, number)
        if embedded or i in sources.frames:
            sources.frames[i] = partial(_frame, video, number, path, None if embedded else sources)
        photos[i] = photo.with_(species=skeleton.name)
        own = [instance.numpy() for instance in frame.user_instances if id(instance.skeleton) in used]
        points += own
        image_ids += [i] * len(own)
    if predicted := sum(len(frame.unused_predictions) if frame.has_user_instances else len(frame) for frame in file):
        log.warning("%s: left out %d predicted instances that nobody has corrected", path, predicted)
    poses = as_labelled(Poses.of(np.reshape(points, (-1, len(skeleton), 2)), 2, image_ids=image_ids))
    return LabelFile(path, Labels(photos, poses, skeleton), frames=sources.frames, own_frames=True)


@dataclass(frozen=True, eq=False)
class SleapVideo:
    """A video's path or a list of photos, their number, height and width, and poses with frame numbers as image ids."""

    source: str | list[str]
    shape: tuple[int, int, int]
    poses: Poses


def write_sleap(path: Path, videos: Sequence[SleapVideo], skeleton: Skeleton, *, suggest: bool = False) -> None:
    """As predicted instances, which SLEAP lets a user correct. `suggest` lists every frame as one to label."""
    sleap_io = optional("sleap_io", path)
    own = sleap_io.Skeleton(list(skeleton.keypoints), list(skeleton.edges), list(skeleton.flip_pairs), skeleton.name)
    ids = np.unique(np.concatenate([video.poses.track_ids for video in videos]))
    tracks = {i: sleap_io.Track(f"track_{i}") for i in ids[ids != NO_ID].tolist()}
    sources, frames = [], []
    for video in videos:
        notes: dict[str, object] = dict(filename=video.source, shape=(*video.shape, 3), grayscale=False)
        if not isinstance(video.source, str):
            notes.update(filename=video.source[0], filenames=video.source)
        elif Path(video.source).suffix.lower() in (".tif", ".tiff"):
            notes.update(format="multi_page")
        sources.append(source := sleap_io.Video(video.source, backend_metadata=notes, open_backend=False))
        poses = video.poses
        points = np.where(poses.scores[..., None] > 0, poses.keypoints, np.nan)
        for number, rows in rows_by_image(poses.image_ids).items():
            instances = [
                sleap_io.PredictedInstance.from_numpy(
                    points[row], own, poses.scores[row], float(poses.pose_scores[row]), tracks.get(poses.track_ids[row])
                )
                for row in rows
            ]
            frames.append(sleap_io.LabeledFrame(source, number, instances))
    numbers = [
        (source, n) for source, video in zip(sources, videos, strict=True) for n in range(video.shape[0] * suggest)
    ]
    labels = sleap_io.Labels(
        frames,
        sources,
        [own],
        tracks=list(tracks.values()),
        suggestions=[sleap_io.SuggestionFrame(*n) for n in numbers],
    )
    with replacing(path) as draft:
        sleap_io.save_slp(labels, str(draft), verbose=False)
