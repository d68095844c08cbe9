"""Raw poses for JRDB sequences, computed in chunks that outlive a killed run and that processes can share."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from awapose_ext.errors import InputError
from awapose_ext.formats.images import image_size, read_image
from awapose_ext.formats.jrdb_boxes import Detections
from awapose_ext.formats.jrdb_layout import HEIGHT, View, list_frames
from awapose_ext.formats.resume_state import chunk_path, write_chunk
from awapose_ext.jobs.chunks import chunk_key, file_identity, saved_chunk
from awapose_ext.jobs.ranks import Ranks
from awapose_ext.poses import Array, Poses
from awapose_ext.skeletons import JRDB

if TYPE_CHECKING:
    from awapose_ext.predictor import Predictor

log = logging.getLogger(__name__)

FRAMES_PER_CHUNK = 16
_NO_BOXES = np.zeros((0, 5))


@dataclass(frozen=True, eq=False)
class Footage:
    """One view's frames by image id, all of `size` (width, height), and their boxes if a file gives them."""

    view: View
    frames: dict[int, Path]
    size: tuple[int, int]
    detections: Detections | None

    def boxes(self, image_id: int) -> Array | None:
        return None if self.detections is None else self.detections.get(image_id, _NO_BOXES)

    def read(self, image_id: int) -> Array:
        rgb = read_image(path := self.frames[image_id])
        if (size := (rgb.shape[1], rgb.shape[0])) != self.size:
            raise InputError(f"{path}: is {size[0]} x {size[1]} pixels, unlike the sequence's first frame; replace it")
        return rgb


def find_footage(root: Path, view: View, detections: Detections | None, drop_last_frame: bool = False) -> Footage:
    frames = list_frames(root, view)
    first = next(iter(frames.values()))
    if gaps := max(frames) - min(frames) + 1 - len(frames):
        log.warning(f"{first.parent}: {gaps:,} frames are missing between its first and its last, and get no poses")
    if stray := len((detections or {}).keys() - frames.keys()):
        log.warning(f"{view.stem}: left out boxes on {stray:,} frames that have no image; an id is a frame number + 1")
    width, height = image_size(first)
    if (width, height) != (view.width, HEIGHT):
        message = f"{first}: is {width} x {height} pixels, and JRDB's labels are for {view.width} x {HEIGHT}"
        if width > view.width:
            raise InputError(f"{message}; use the images as released")
        log.warning(message)
    if drop_last_frame:
        frames.popitem()
    return Footage(view, frames, (width, height), detections)


@dataclass(frozen=True)
class _Chunk:
    footage: Footage
    image_ids: tuple[int, ...]

    def key(self, fingerprint: str) -> str:
        """Changes with the models, their settings, the boxes, and any frame that was touched."""
        boxes = (None if (own := self.footage.boxes(i)) is None else own.tolist() for i in self.image_ids)
        return chunk_key(
            fingerprint, zip((file_identity(self.footage.frames[i]) for i in self.image_ids), boxes, strict=True)
        )


def _compute(predictor: Predictor, work: Sequence[tuple[_Chunk, Path]], progress: tqdm) -> None:
    frames = (
        ((chunk, path, image_id), chunk.footage.read(image_id), chunk.footage.boxes(image_id))
        for chunk, path in work
        for image_id in chunk.image_ids
    )
    parts = []
    # Batches never span frames, so that no pose depends on where a run was stopped or split.
    for (chunk, path, image_id), _, poses in predictor.stream(frames, across_frames=False):
        if not all(np.isfinite(values).all() for values in vars(poses).values()):
            raise InputError(f"{chunk.footage.frames[image_id]}: the model gives NaN here; check its training log")
        parts.append(poses.with_(image_ids=image_id))
        if image_id == chunk.image_ids[-1]:
            write_chunk(path, Poses.concatenate(parts))
            parts = []
        progress.update()


def _chunks(footage: Footage) -> Iterator[_Chunk]:
    ids = tuple(footage.frames)
    return (_Chunk(footage, ids[i : i + FRAMES_PER_CHUNK]) for i in range(0, len(ids), FRAMES_PER_CHUNK))


def estimate(predictor: Predictor, footage: Sequence[Footage], folder: Path, ranks: Ranks) -> dict[Footage, list[Path]]:
    """Compute the chunks that `folder` lacks, and return each view's chunk files when every process is done."""
    sizes: Counter[tuple[int, int]] = Counter()
    for one in footage:
        sizes[one.size] += len(one.frames)
    predictor.settle(sizes.total(), sizes)
    fingerprint = predictor.fingerprint  # hashes all the weights
    ranks.check_same([(one.view.stem, len(one.frames)) for one in footage], "the frames that they find")
    ranks.check_same(fingerprint, "their models, settings or back end")
    chunks = [chunk for one in footage for chunk in _chunks(one)]

    # Rank 0 decides for all, before any process writes.
    keys = ranks.gather([chunk.key(fingerprint) for chunk in chunks if ranks.leads])[0]
    paths = [chunk_path(folder, key) for key in keys]
    distinct = {path: i for i, path in enumerate(paths)}  # a validation scene may also be among those submitted
    pending = ranks.gather([i for path, i in distinct.items() if ranks.leads and not saved_chunk(path, len(JRDB))])[0]
    if ranks.leads and len(pending) < len(distinct):
        done = sum(len(chunks[i].image_ids) for i in set(distinct.values()).difference(pending))
        log.info(f"Resuming: {done:,} frames are already done, in {folder}")

    work = [(chunks[i], paths[i]) for i in ranks.share(pending)]
    count = sum(len(chunk.image_ids) for chunk, _ in work)
    with tqdm(total=count, unit="frame", disable=None if ranks.leads else True) as progress:
        _compute(predictor, work, progress)
    ranks.gather(None)
    if ranks.leads and not all(path.exists() for path in distinct):
        raise InputError(f"{folder}: lacks some results; give each run its own --out, on a disk that all nodes share")

    files: dict[Footage, list[Path]] = {one: [] for one in footage}
    for chunk, path in zip(chunks, paths, strict=True):
        files[chunk.footage].append(path)
    return files
