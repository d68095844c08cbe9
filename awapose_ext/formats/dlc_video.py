"""A video's poses as DeepLabCut's CSV or HDF5: a row for each frame, and columns by individual, part and axis."""

import csv
import logging
import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path
from typing import IO, Any

import numpy as np

from awapose_ext.errors import InputError, optional
from awapose_ext.formats.files import encode_json, replacing, writing
from awapose_ext.limits import MAX_TABLE_CELLS
from awapose_ext.poses import Array, Poses
from awapose_ext.skeletons import Skeleton

log = logging.getLogger(__name__)

SCORER = "awapose"
COORDS = ("x", "y", "likelihood")
MAX_COLUMNS = 16_384
"""What spreadsheets open. Without a limit the file would grow with the square of a crowded video's length."""
_MOST_TABLE_COLUMNS = 800
_CELLS_AT_ONCE = 1 << 19


def as_text(cell: str) -> str:
    """A cell on one line that a spreadsheet will not run as a formula."""
    cell = " ".join(cell.splitlines())
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _columns(skeleton: Skeleton, tracks: Sequence[int]) -> dict[str, list[str]]:
    """Each header row, by its name. One animal has no row of individuals."""
    individuals = {"individuals": [f"track_{track}" for track in tracks]} if len(tracks) > 1 else {}
    return {"scorer": [SCORER], **individuals, "bodyparts": list(skeleton.keypoints), "coords": list(COORDS)}


def write_csv(
    path: Path, levels: Mapping[str, Sequence[str]], blocks: Iterable[tuple[Sequence[object], Array]]
) -> None:
    """`levels` are the header's rows, and each block has its rows' names and their values, NaN for an empty cell."""
    columns = zip(*product(*levels.values()), strict=True)
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer, is_first = csv.writer(file, lineterminator="\n"), True
        writer.writerows([name, *map(as_text, cells)] for name, cells in zip(levels, columns, strict=True))
        for names, values in (block for block in blocks if len(block[0])):
            lines = encode_json(values.tolist())[2:-2].replace(b"null", b"").decode().split("],[")
            if is_first and not lines[0].strip(","):  # pandas would take an empty first row for a part of the header
                lines[0] += "NaN"
            file.writelines(f"{name},{line}\n" for name, line in zip(names, lines, strict=True))
            is_first = False


def write_hdf(path: Path, levels: Mapping[str, Sequence[str]], index: Any, values: Array) -> None:
    """The same table as pandas saves it. Its `table` layout, which DeepLabCut uses, takes only so many columns."""
    pandas, _ = optional("pandas", path), optional("tables", path)
    index = pandas.Index(index)  # a MultiIndex, from tuples
    frame = pandas.DataFrame(
        values, index, pandas.MultiIndex.from_product(levels.values(), names=list(levels)), copy=False
    )
    as_table = frame.shape[1] <= _MOST_TABLE_COLUMNS and frame.index.nlevels == 1
    with replacing(path) as draft, pandas.HDFStore(draft, "w") as store:
        store.put("df_with_missing", frame, "table" if as_table else "fixed", index=False, track_times=False)


def _spread(spool: IO[bytes], tracks: Array, cells: int) -> Iterator[tuple[Array, Array]]:
    """The spooled frames' numbers, and their rows of the table, a few at a time."""
    end = spool.seek(0, os.SEEK_END)
    spool.seek(0)
    while spool.tell() < end:
        frames, image_ids, track_ids, values = (np.load(spool) for _ in range(4))
        for own in np.array_split(frames, len(frames) * len(tracks) * cells // _CELLS_AT_ONCE + 1):
            table = np.full((len(own), max(len(tracks), 1), cells), np.nan)
            kept = np.isin(image_ids, own) & np.isin(track_ids, tracks)
            table[np.searchsorted(own, image_ids[kept]), np.searchsorted(tracks, track_ids[kept])] = values[kept]
            yield own, table.reshape(len(own), table.shape[1] * cells)


@contextmanager
def writing_dlc_tables(
    paths: Sequence[Path], skeleton: Skeleton, max_individuals: int | None = None
) -> Iterator[Callable[[Array, Poses], None]]:
    """Yield a function that takes the next frames' numbers and their poses, with track ids.

    The files, `.csv` or `.h5`, appear when the block ends. Each track is an individual. If there are more than
    `max_individuals`, by default as many as a spreadsheet has columns for, those seen in the most frames are kept,
    with a warning. Frames wait on disk until the header is known.
    """
    cells, frame_count = len(COORDS) * len(skeleton), 0
    lengths: Counter[int] = Counter()
    with ExitStack() as held:
        with writing(paths[0]):
            spool = held.enter_context(tempfile.TemporaryFile(dir=paths[0].parent, buffering=0))

        def add(frames: Array, poses: Poses) -> None:
            nonlocal frame_count
            if len(set(zip(poses.image_ids.tolist(), ids := poses.track_ids.tolist(), strict=True))) < len(poses):
                raise ValueError("the poses of one frame need distinct track ids")
            lengths.update(ids)
            frame_count += len(frames)
            values = np.dstack([poses.keypoints.round(3), poses.scores.round(4)]).reshape(len(poses), cells)
            with writing(paths[0]):
                for column in (frames, poses.image_ids, poses.track_ids, values):
                    np.save(spool, column)

        yield add
        tracks = sorted(track for track, _ in lengths.most_common(max_individuals or (MAX_COLUMNS - 1) // cells))
        if len(tracks) < len(lengths):
            log.warning(
                f"{paths[0]}: has the {len(tracks):,} longest of {len(lengths):,} tracks, with "
                f"{sum(lengths[track] for track in tracks):,} of {lengths.total():,} poses; "
                "--max-individuals changes that, and the JSON has them all"
            )
        for path in paths:
            blocks = _spread(spool, np.array(tracks), cells)
            if path.suffix == ".csv":
                write_csv(path, _columns(skeleton, tracks), ((frames.tolist(), table) for frames, table in blocks))
            elif frame_count * len(tracks) * cells > MAX_TABLE_CELLS:
                raise InputError(
                    f"{path}: would have over {MAX_TABLE_CELLS:,} cells; give --individuals or --max-individuals"
                )
            else:
                write_hdf(path, _columns(skeleton, tracks), *map(np.concatenate, zip(*blocks, strict=True)))
