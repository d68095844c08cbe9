"""The job behind `awapose pick`: from videos to a project of frames that are worth labelling."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count as counting
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from awapose_ext.errors import InputError, optional, some
from awapose_ext.formats import pick_record
from awapose_ext.formats.dlc_project import FOLDER
from awapose_ext.formats.files import check_writable, write_bytes
from awapose_ext.formats.images import read_image, write_image
from awapose_ext.formats.labelling_projects import NEEDS, PHOTO_FOLDERS, write_project
from awapose_ext.formats.labels import Labels, Photo
from awapose_ext.formats.ledger import content_hash, sample_hash
from awapose_ext.formats.pick_record import Picked
from awapose_ext.formats.recording import CutShortError, Recording
from awapose_ext.formats.recordings import open_recording
from awapose_ext.formats.video_frames import plain_name
from awapose_ext.jobs.inputs import find_sources, mark_as_ours
from awapose_ext.limits import MAX_PICKED
from awapose_ext.poses import Array, Poses
from awapose_ext.skeletons import Skeleton
from awapose_ext.tracking.picking import appearance, choose, doubt, posture
from awapose_ext.tracking.search import confidence

if TYPE_CHECKING:
    from awapose_ext.predictor import Predictor

log = logging.getLogger(__name__)

PLACEHOLDERS = Skeleton("animal", ("bodypart1", "bodypart2", "bodypart3"))
_CANDIDATES = 2000
_CANDIDATES_WITH_MODEL = 300
_CANDIDATES_PER_PICK = 4
_LEAST_CONFIDENCE = 0.2


@dataclass(frozen=True)
class _Source:
    """A recording, or a photo as one of a single frame. `folder` names the frames' folder."""

    path: Path
    key: str
    folder: str
    video: Recording | None

    @property
    def length(self) -> int:
        return self.video.length or 10 * _CANDIDATES if self.video else 1

    def read(self, numbers: set[int]) -> Iterator[tuple[int, Array]]:
        if self.video is None:
            yield from ((0, read_image(self.path)) for _ in numbers & {0})
            return
        last = max(numbers, default=-1)
        with suppress(CutShortError):  # what it holds is as good to label as any
            for frame in self.video.read(numbers) if numbers else ():
                if frame.rgb is not None:
                    yield frame.number, frame.rgb
                if frame.number == last:
                    return

    def name(self, number: int) -> str:
        own = f"img{number:06d}" if self.video else f"{plain_name(self.path.stem)}_{self.key[:6]}"
        return f"{FOLDER}/{self.folder}/{own}.png"


@dataclass(frozen=True)
class Plan:
    sources: list[_Source]
    folder: Path
    kind: str
    earlier: set[tuple[str, int]]


def plan_picking(
    inputs: Sequence[Path], out: Path, count: int, kind: str, *, after: Sequence[Path] = (), frames: bool = False
) -> Plan:
    """A folder that holds a round already gets the next one inside it. `after` are other folders of earlier rounds."""
    if count > MAX_PICKED:
        raise InputError(f"--count is {count:,}; the limit is {MAX_PICKED:,} a round")
    for module in NEEDS[kind]:
        optional(module, f"--format {kind}")
    if strangers := [folder for folder in after if not pick_record.finished_rounds(folder)]:
        raise InputError(f"{strangers[0]}: has no {pick_record.NAME}; --after takes the --out of an earlier `pick`")
    rounds = [own for folder in (out, *after) for own in pick_record.finished_rounds(folder)]
    folder = next(f for f in pick_record.round_folders(out) if not f.exists()) if out in rounds else out
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{out}: is not empty, and not from `awapose pick`; choose another --out")
    check_writable(folder.parent)
    earlier = [frame for own in rounds for frame in pick_record.read_picked(own)]

    failures: list[str] = []
    images, videos, folders = find_sources(inputs, failures, frames)
    if failures:
        raise InputError(failures[0])
    keys = {path: sample_hash(folders.get(path, [path])[0]) for path in videos} | {p: content_hash(p) for p in images}
    # A name says which video a frame is from, so a video keeps its name, and no two share one.
    names = {frame.source: frame.photo.split("/")[-2] for frame in earlier}
    sources = []
    for key, path in {key: path for path, key in reversed(keys.items())}.items():
        name = plain_name(path.stem if path in videos else path.parent.name)
        if path in videos and key not in names:
            options = (name if n == 1 else f"{name}_{n}" for n in counting(1))
            names[key] = next(own for own in options if own.casefold() not in map(str.casefold, names.values()))
        video = open_recording(path, folders.get(path, ()), rate=1) if path in videos else None
        sources.append(_Source(path, key, names.get(key, name), video))
    return Plan(sources[::-1], folder, kind, {(frame.source, frame.frame) for frame in earlier})


def _candidates(plan: Plan, wanted: int) -> list[set[int]]:
    """For each source, its share of frames that are spread evenly over them all, and those picked before."""
    ends = np.cumsum([source.length for source in plan.sources])
    places = np.unique(np.linspace(0, ends[-1] - 1, min(wanted + len(plan.earlier), ends[-1])).round().astype(int))
    numbers: list[set[int]] = [set() for _ in plan.sources]
    for place, owner in zip(places.tolist(), np.searchsorted(ends, places, "right").tolist(), strict=True):
        numbers[owner].add(place - int(ends[owner]) + plan.sources[owner].length)
    owners = {source.key: n for n, source in enumerate(plan.sources)}
    for key, number in plan.earlier:
        if key in owners:
            numbers[owners[key]].add(number)
    return numbers


def _choose(plan: Plan, count: int, predictor: Predictor | None) -> dict[tuple[int, int], Poses | None]:
    """By the source's place and the frame's number, the model's poses."""
    wanted = max(_CANDIDATES_WITH_MODEL if predictor else _CANDIDATES, _CANDIDATES_PER_PICK * count)
    numbers, looks, found = _candidates(plan, wanted), {}, {}
    if predictor:
        predictor.settle(2 * sum(map(len, numbers)))
    with tqdm(total=sum(map(len, numbers)), unit="frame", disable=None) as progress:
        for n, (source, own) in enumerate(zip(plan.sources, numbers, strict=True)):
            for number, rgb in source.read(own | {number + 1 for number in own if predictor}):
                if predictor:
                    found[n, number] = predictor.predict(rgb)
                if number in own:
                    looks[n, number] = appearance(rgb)
                    progress.update()
    places, features = list(looks), [np.array(list(looks.values()))]
    earlier = np.array([(plan.sources[n].key, number) in plan.earlier for n, number in places], bool)
    if earlier.all():
        raise InputError(f"{some(source.path for source in plan.sources)}: every frame has been picked already")
    weights = np.ones(len(places))
    if predictor:
        features.append(np.array([posture(found[place]) for place in places]))
        weights = np.array([doubt(found[n, number], found.get((n, number + 1))) for n, number in places])
        sure = np.array([confidence(found[place].scores).max(initial=0) for place in places])
        weights = np.where(sure >= _LEAST_CONFIDENCE, weights / np.median(weights).clip(1e-6), 0.2).clip(0.2, 3)
    return {places[row]: found.get(places[row]) for row in sorted(choose(features, weights, earlier, count))}


def pick_frames(plan: Plan, count: int, predictor: Predictor | None = None, skeleton: Skeleton | None = None) -> Labels:
    """Write the project, whole or not at all. Returns its photos, and the poses that are there to correct."""
    chosen, skeleton = _choose(plan, count, predictor), predictor.skeleton if predictor else skeleton or PLACEHOLDERS
    photos: dict[int, Photo] = {}
    parts, record = [Poses.empty(len(skeleton))], []
    with tempfile.TemporaryDirectory(prefix=".pick", dir=plan.folder.parent) as scratch:
        mark_as_ours(draft := Path(scratch, "project"))
        for n in dict.fromkeys(n for n, _ in chosen):
            source = plan.sources[n]
            for number, rgb in source.read({number for owner, number in chosen if owner == n}):
                photo = Photo(len(photos) + 1, source.name(number), rgb.shape[1], rgb.shape[0], video=source.folder)
                write_image(draft / PHOTO_FOLDERS[plan.kind] / photo.file_name, rgb)
                photos[photo.id], poses = photo, chosen[n, number] or parts[0]
                poses = poses.with_(
                    keypoints=poses.keypoints.round(2), scores=poses.scores * (poses.scores >= _LEAST_CONFIDENCE)
                )
                parts.append(poses := poses[poses.scores.any(axis=1)].with_(image_ids=photo.id))
                record.append(Picked(source.key, number, photo.file_name, pick_record.checksum(poses)))
        poses = Poses.concatenate(parts)
        labels = Labels(photos, poses.with_(ids=np.arange(len(poses)) + 1), skeleton)
        write_project(draft, plan.kind, labels, plan.folder.resolve(), {s.folder: s.path for s in plan.sources})
        write_bytes(draft / pick_record.NAME, pick_record.encode_picked(record))
        draft.rename(plan.folder)
    return labels
