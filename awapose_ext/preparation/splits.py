"""Seeded choices of photos that are the same on every machine and with every version of NumPy."""

import hashlib
import re
from collections.abc import Iterable

from awapose_ext.formats.dlc_project import FOLDER as VIDEO_FOLDERS
from awapose_ext.formats.dlc_project import is_collected_data
from awapose_ext.formats.labels import LabelFile, Photo

SPLITS = ("train", "val", "test")
Split = dict[str, list[int]]
"""Photo ids for each of `SPLITS`."""
_SPLIT_OF = dict(train="train", training="train", val="val", valid="val", validation="val", test="test", testing="test")


def draw(name: str, seed: object) -> bytes:
    """A sort key that shuffles names. A name keeps its place among the others when some are added or removed."""
    return hashlib.sha256(f"{seed}/{name}".encode()).digest()


def hold_out(photos: Iterable[Photo], one_in: int, seed: object) -> list[int]:
    """The ids of one photo in so many, spread evenly over the species: at least one, unless that is all there is."""
    order = sorted(photos, key=lambda photo: (photo.species, draw(photo.file_name, seed)))
    return [photo.id for photo in order[min(one_in, len(order)) // 2 :: one_in]] if len(order) > 1 else []


def name_words(name: str) -> list[str]:
    """Those of its words that stand for a split."""
    return [word for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name) if word.lower() in _SPLIT_OF]


def named_split(file: LabelFile) -> str | None:
    """The split that the file states, or that a word of its name (sheep_val.json) or its folder (valid/) stands for.

    In CollectedData_Val.csv the word is the scorer's name, and in labeled-data/test/ the video's.
    """
    if file.subset is not None:
        return _SPLIT_OF.get(file.subset.lower())
    words = [] if is_collected_data(file.path) else name_words(file.path.stem)
    if named := {_SPLIT_OF[word.lower()] for word in words}:
        return named.pop() if len(named) == 1 else None
    folder = file.path.parent.resolve()
    if folder.parent.name == VIDEO_FOLDERS:
        return None
    return _SPLIT_OF.get((folder.parent if folder.name == "annotations" else folder).name.lower())
