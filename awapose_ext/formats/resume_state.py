"""What an unfinished `predict` or `submit` has computed: a folder with a file of raw poses for each chunk."""

import re
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from awapose_ext.errors import InputError
from awapose_ext.formats.files import check_version, read_json, write_json
from awapose_ext.formats.labels import Photo
from awapose_ext.poses import Poses

VERSION = 1
_OURS = re.compile(r"[0-9a-f]{64}\.json|\.[0-9a-f]{50}\.[0-9]+\.partial")


class _Header(msgspec.Struct):
    format_version: int


class Notes(msgspec.Struct, frozen=True, omit_defaults=True):
    """What `predict` needs beside the poses.

    Attributes:
        frames: The photos or frames, with or without poses.
        colours: Each pose's, flattened.
        follower: The state in which the search for a single animal goes on.
        faults: A message for each input, by its path, that could not be read to the end.
    """

    frames: tuple[Photo, ...] = ()
    colours: tuple[float, ...] = ()
    follower: tuple[float, ...] = ()
    faults: tuple[tuple[str, str], ...] = ()


class _Chunk(_Header):
    """The attributes of `Poses`, flattened, with every digit."""

    image_ids: list[int]
    pose_scores: list[float]
    boxes: list[float]
    keypoints: list[float]
    scores: list[float]
    notes: Notes = Notes()


def state_folder(out: Path) -> Path:
    return out.with_name(f"{out.name}.resume")


def chunk_path(folder: Path, key: str) -> Path:
    """`key` is a SHA-256, in hex, of all that the poses depend on."""
    return folder / f"{key}.json"


def write_chunk(path: Path, poses: Poses, notes: Notes | None = None) -> None:
    columns = (poses.image_ids, poses.pose_scores, poses.boxes, poses.keypoints, poses.scores)
    chunk = _Chunk(VERSION, *(column.ravel().tolist() for column in columns))
    chunk.notes = notes or Notes()
    write_json(path, chunk)


def read_chunk(path: Path, keypoint_count: int) -> tuple[Poses, Notes]:
    check_version(read_json(path, _Header).format_version, VERSION, path)
    chunk = read_json(path, _Chunk)
    count = len(chunk.image_ids)
    try:
        poses = Poses.of(
            np.reshape(chunk.keypoints, (count, keypoint_count, 2)),
            np.reshape(chunk.scores, (count, keypoint_count)),
            boxes=np.reshape(chunk.boxes, (count, 4)),
            pose_scores=np.reshape(chunk.pose_scores, count),
            image_ids=chunk.image_ids,
        )
    except (ValueError, OverflowError):
        raise InputError(f"{path}: is damaged") from None
    return poses, chunk.notes


def remove_state(folder: Path) -> None:
    """Delete the chunks and their drafts, and the folder unless someone has put other files in it."""
    for path in folder.glob("*"):
        if _OURS.fullmatch(path.name):
            path.unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()
