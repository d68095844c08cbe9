"""`picked.json`: which frames a round of `awapose pick` chose, so that no later one chooses them again."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

import msgspec

from awapose_ext.formats.editable import encode_editable, read_editable
from awapose_ext.poses import Poses

NAME = "picked.json"
VERSION = 1


class Picked(msgspec.Struct, frozen=True):
    """`source` is a hash of the video or photo, `photo` the path in the round's folder, and `model` a `checksum`."""

    source: str
    frame: int
    photo: str
    model: float | None = None


class _File(msgspec.Struct):
    frames: list[Picked]


def checksum(poses: Poses) -> float | None:
    """Of one photo's poses, to tell later whether anyone has touched them."""
    return round(float(poses.keypoints[poses.scores > 0].sum()), 2) if len(poses) else None


def round_folders(folder: Path) -> Iterator[Path]:
    """The first round is the folder itself, and the later ones lie in it."""
    return (folder / f"round{number}" if number > 1 else folder for number in count(1))


def finished_rounds(folder: Path) -> list[Path]:
    later = (path.parent for path in folder.glob(f"round*/{NAME}")) if (folder / NAME).is_file() else ()
    return [folder] * (folder / NAME).is_file() + sorted(later, key=lambda path: (len(path.name), path.name))


def read_picked(folder: Path) -> list[Picked]:
    return read_editable(folder / NAME, _File, VERSION, "record of picked frames").frames


def encode_picked(frames: list[Picked]) -> bytes:
    return encode_editable(dict(frames=msgspec.to_builtins(frames)), VERSION)
