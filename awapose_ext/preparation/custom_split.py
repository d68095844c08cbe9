"""The split of a user's photos. It never moves a photo, and keeps what belongs together on one side."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from awapose_ext.preparation.splits import SPLITS, Split, draw

HELD_OUT = 0.1
"""The chance of validation, and that of test."""
ENOUGH_VIDEOS = 5
"""With fewer, holding two out would leave half the labels or less to train on."""


@dataclass(frozen=True)
class Member:
    """A photo.

    Attributes:
        key: What its draw follows from.
        source: What it shares with its augmented copies.
        named: The split that its label file is named after.
        earlier: The split that it has in the folder already.
    """

    key: str
    source: str
    video: str = ""
    named: str | None = None
    earlier: str | None = None


@dataclass(frozen=True)
class Outcome:
    """Attributes:
    splits: Each member's.
    leaks: The members outside training that have a copy or near-duplicate in another split.
    shared_videos: The videos that have frames in several splits.
    """

    splits: list[str]
    kind: Literal["given", "videos", "random"]
    leaks: list[int]
    shared_videos: list[str]


def _links(names: Iterable[str]) -> list[tuple[int, int]]:
    first: dict[str, int] = {}
    return [(first.setdefault(name, row), row) for row, name in enumerate(names) if name]


def _groups(count: int, links: Sequence[tuple[int, int]]) -> list[list[int]]:
    a, b = np.array(links, np.int64).reshape(-1, 2).T
    groups = defaultdict(list)
    for row, label in enumerate(connected_components(coo_array((np.ones(len(a)), (a, b)), (count, count)))[1]):
        groups[label].append(row)
    return list(groups.values())


def _chance(key: str, seed: int) -> float:
    return int.from_bytes(draw(key, seed)[:6]) / 2**48


def _split_videos(members: Sequence[Member], splits: Sequence[str | None]) -> list[str]:
    seen = Counter(
        video for video, split in {(m.video, s) for m, s in zip(members, splits, strict=True)} if video and split
    )
    return sorted(video for video, count in seen.items() if count > 1)


def split_photos(members: Sequence[Member], duplicates: Sequence[tuple[int, int]], seed: int) -> Outcome:
    """A group goes where its members already are. A new one goes by its own draw, whatever else there is.

    Only where that leaves a split empty, or training with less than half, do new groups move to mend it.
    """
    named = {member.named for member in members}
    given = bool(named - {None}) and bool(named & {None, "train"})
    wanted = [name for name in ("val",) if name not in named] if given else ["val", "test"]
    is_open = [not given or (bool(wanted) and m.named in (None, "train")) for m in members]
    splits = [m.earlier or (None if free else m.named or "train") for m, free in zip(members, is_open, strict=True)]

    copies = [*duplicates, *_links(member.source for member in members)]
    scenes = _groups(len(members), [*copies, *_links(member.video for member in members)])
    enough = sum(any(is_open[row] for row in rows) for rows in scenes) >= ENOUGH_VIDEOS
    shared = set(_split_videos(members, splits))  # too late to hold these out whole
    videos = [member.video if enough and member.video not in shared else "" for member in members]
    groups = _groups(len(members), [*copies, *_links(videos)])
    if len(groups) == 1 and not any(splits):  # all are one picture, so no split is fair, but training needs one
        groups, wanted = [[row] for row in range(len(members))], ["val"]

    chances: dict[int, float] = {}
    for number, rows in enumerate(groups):
        if any(splits[row] for row in rows):  # what the user has put in a split draws no other photo after it
            settled = {splits[row] for row in rows if is_open[row]} - {None}
            place = settled.pop() if len(settled) == 1 else "train"
        else:
            chances[number] = _chance(min((not videos[r], videos[r] or members[r].key) for r in rows)[1], seed)
            place = [*wanted, "train"][min(int(chances[number] / HELD_OUT), len(wanted))]
        for row in rows:
            splits[row] = splits[row] or place
    final = _mended(
        [str(split) for split in splits], [groups[n] for n in sorted(chances, key=chances.__getitem__)], wanted
    )
    leaks = [row for rows in _groups(len(members), copies) if len({final[r] for r in rows}) > 1 for row in rows]
    kind: Literal["given", "videos", "random"] = "given" if given else "videos" if any(videos) else "random"
    return Outcome(final, kind, [row for row in leaks if final[row] != "train"], _split_videos(members, final))


def _mended(splits: list[str], drawn: Sequence[Sequence[int]], wanted: Sequence[str]) -> list[str]:
    """`drawn` has the groups that may move, by ascending chance."""
    sizes = Counter(splits)

    def move(rows: Sequence[int], to: str) -> None:
        sizes.update({splits[rows[0]]: -len(rows)})
        sizes.update({to: len(rows)})
        for row in rows:
            splits[row] = to

    for rows in reversed(drawn):
        if 2 * sizes["train"] < len(splits) and splits[rows[0]] != "train":
            move(rows, "train")
    for name in (name for name in wanted if not sizes[name]):
        spare = [rows for rows in drawn if sizes[splits[rows[0]]] > len(rows)]
        if spare := [r for r in spare if splits[r[0]] != "train" or 2 * len(r) <= sizes["train"]] or spare:
            move(spare[0], name)
        elif name == "val" and (tested := [rows for rows in drawn if splits[rows[0]] == "test"]):
            move(tested[0], name)
    return splits


def by_split(ids: Iterable[int], splits: Iterable[str]) -> Split:
    pairs = list(zip(ids, splits, strict=True))
    return {name: [i for i, split in pairs if split == name] for name in SPLITS}
