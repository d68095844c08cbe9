"""A video's poses as DeepLabCut's CSV: one row a frame, and columns nested individual, body part, coordinate."""

import csv
import logging
import math
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from awapose_ext.formats.files import replacing
from awapose_ext.poses import Poses
from awapose_ext.skeletons import Skeleton

log = logging.getLogger(__name__)

SCORER = "awapose"
COORDS = ("x", "y", "likelihood")
MAX_COLUMNS = 16_384
"""What spreadsheets open. Without a limit the file would grow with the square of a crowded video's length."""


def as_text(cell: str) -> str:
    """A cell on one line that a spreadsheet will not run as a formula."""
    cell = " ".join(cell.splitlines())
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _header(skeleton: Skeleton, tracks: list[int]) -> list[list[str]]:
    parts = [as_text(name) for name in skeleton.keypoints for _ in COORDS]
    count = max(len(tracks), 1)
    individuals = ["individuals", *(f"track_{track}" for track in tracks for _ in parts)]
    return [
        ["scorer", *[SCORER] * (len(parts) * count)],
        *([individuals] if count > 1 else []),
        ["bodyparts", *parts * count],
        ["coords", *COORDS * (len(skeleton) * count)],
    ]


def _rows(spool: IO[bytes], tracks: list[int], cells: int) -> Iterator[str]:
    """Spread each spooled line, which has `track:cells` for each pose, over the tracks' columns."""
    absent = "," * (cells - 1)
    for frame, line in enumerate(spool):
        present = dict(pose.split(":") for pose in line.decode().split())
        yield f"{frame},{','.join(present.get(str(track), absent) for track in tracks) or absent}\n"


@contextmanager
def writing_dlc_csv(
    path: Path, skeleton: Skeleton, max_individuals: int | None = None
) -> Iterator[Callable[[Poses], None]]:
    """Yield a function that takes each frame's poses in turn, with track ids. The file appears when the block ends.

    Each track is an individual. If there are more than `max_individuals`, by default as many as a spreadsheet has
    columns for, those seen in the most frames are kept, with a warning. Frames wait on disk until the header is known.
    """
    cells = len(COORDS) * len(skeleton)
    lengths: Counter[int] = Counter()
    with replacing(path) as draft, tempfile.TemporaryFile(dir=path.parent) as spool:

        def add(poses: Poses) -> None:
            ids = poses.track_ids.tolist()
            if len(set(ids)) < len(ids):
                raise ValueError(f"the poses of one frame need distinct track ids; got {ids}")
            lengths.update(ids)
            values = np.dstack([poses.keypoints.round(3), poses.scores.round(4)]).reshape(len(poses), cells).tolist()
            texts = (",".join(str(value) if math.isfinite(value) else "" for value in row) for row in values)
            spool.write(" ".join(f"{track}:{text}" for track, text in zip(ids, texts, strict=True)).encode() + b"\n")

        yield add
        tracks = sorted(track for track, _ in lengths.most_common(max_individuals or (MAX_COLUMNS - 1) // cells))
        if len(tracks) < len(lengths):
            log.warning(
                f"{path}: has the {len(tracks):,} longest of {len(lengths):,} tracks, with "
                f"{sum(lengths[track] for track in tracks):,} of {lengths.total():,} poses; "
                "--max-individuals changes that, and the JSON has them all"
            )
        spool.seek(0)
        with draft.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(_header(skeleton, tracks))
            file.writelines(_rows(spool, tracks, cells))
