"""Seeded choices of photos that are the same on every machine and with every version of NumPy."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from awapose_ext.formats.labels import Photo

SPLITS = ("train", "val", "test")
Split = dict[str, list[int]]
"""Photo ids for each of `SPLITS`."""
HELD_OUT_ONE_IN = 10
_SPLIT_OF = dict(train="train", training="train", val="val", valid="val", validation="val", test="test", testing="test")


def draw(name: str, seed: object) -> bytes:
    """A sort key that shuffles names. A name keeps its place among the others when some are added or removed."""
    return hashlib.sha256(f"{seed}/{name}".encode()).digest()


def hold_out(photos: Iterable[Photo], one_in: int, seed: object) -> list[int]:
    """The ids of one photo in so many, spread evenly over the species: at least one, unless that is all there is."""
    order = sorted(photos, key=lambda photo: (photo.species, draw(photo.file_name, seed)))
    return [photo.id for photo in order[min(one_in, len(order)) // 2 :: one_in]] if len(order) > 1 else []


def named_split(label_file: Path) -> str | None:
    """The split that a word of the file's name (sheep_val.json), or else its folder (valid/), stands for."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", label_file.stem)
    named = {_SPLIT_OF[word] for word in map(str.lower, words) if word in _SPLIT_OF}
    if named:
        return named.pop() if len(named) == 1 else None
    folder = label_file.parent.resolve()
    return _SPLIT_OF.get((folder.parent if folder.name == "annotations" else folder).name.lower())


def complete_split(photos: Mapping[int, Photo], named: Mapping[int, str | None], seed: int) -> tuple[Split, bool]:
    """Keep the user's split where there is one, which the flag tells, and draw from training what it lacks."""
    split: Split = {name: [i for i in photos if (named[i] or "train") == name] for name in SPLITS}
    given = any(named.values()) and len(split["train"]) >= (1 if split["val"] else 2)
    if not given:
        split = dict(train=list(photos), val=[], test=[])
    for name in ("val",) if given else ("val", "test"):
        if not split[name]:
            held = _hold_out_with_copies([photos[i] for i in split["train"]], (seed, name))
            split["train"], split[name] = [i for i in split["train"] if i not in held], sorted(held)
    return split, given


def _hold_out_with_copies(photos: Sequence[Photo], seed: object) -> set[int]:
    """Roboflow names a photo's augmented copies <photo>.rf.<hash>.jpg. They must not be split from each other."""
    source = {photo.id: photo.file_name.partition(".rf.")[0] for photo in photos}
    one_of_each = {source[photo.id]: photo for photo in photos}
    held = {source[i] for i in hold_out(one_of_each.values(), HELD_OUT_ONE_IN, seed)}
    return {i for i, name in source.items() if name in held}
