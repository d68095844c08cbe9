"""DeepLabCut's labelled data (`CollectedData_<scorer>`): HDF5, and CSV also as spreadsheets save it again."""

import csv
import io
import logging
import re
from pathlib import Path

import numpy as np

from awapose_ext.errors import InputError, naming, some
from awapose_ext.formats.files import read_text
from awapose_ext.formats.labels import Labels, Photo, as_labelled
from awapose_ext.limits import MAX_POSES_PER_FRAME
from awapose_ext.poses import Array, Poses
from awapose_ext.skeletons import Skeleton

log = logging.getLogger(__name__)

_Row = tuple[int, list[str]]
"""A line number, and that line's cells."""
_COORDS_ROW = re.compile(r'^[ ",;\t|]*coords[ "]*([,;\t|])', re.IGNORECASE | re.MULTILINE)
_NUMBER = re.compile(r"[-+]?(\d{1,12}([.,]\d*)?|[.,]\d+)([eE][-+]?0?\d)?|[-+]?\d([.,]\d+)?[eE]-\d{1,3}", re.ASCII)
_EMPTY = {"", "nan", "na", "n/a", "#n/a", "null", "none"}
HDF_SUFFIXES = (".h5", ".hdf5")
_UNIQUE = "single"
"""The individual under which a multi-animal project keeps landmarks that belong to no animal."""


def read_dlc_labels(path: Path) -> Labels:
    """One pose for each individual with a point on a photo, without boxes or photo sizes. Visibility is 0 or 2."""
    rows, delimiter = (_hdf_rows(path), "") if path.suffix.lower() in HDF_SUFFIXES else _rows(path)
    header, body = _header(rows, path)
    coords = [cell.casefold() for cell in header["coords"]]
    if "likelihood" in coords:
        raise InputError(f"{path}: has likelihood columns, so it holds predictions; give a CollectedData file")
    if "x" not in coords:
        raise InputError(f"{path}: its `coords` row has no x column")
    columns = _columns(header, coords, path)
    individuals = list(dict.fromkeys(individual for individual, _ in columns))
    names = tuple(dict.fromkeys(part for _, part in columns))
    if len(individuals) > MAX_POSES_PER_FRAME:
        raise InputError(f"{path}: has {len(individuals):,} individuals; the limit is {MAX_POSES_PER_FRAME:,}")
    if len(columns) != len(individuals) * len(names):
        raise InputError(f"{path}: its individuals {some(individuals)} do not all have the same body parts")
    with naming(path):
        skeleton = Skeleton("animal", names)

    photos = {}
    for i, (line, cells) in enumerate(body, 1):
        # Newer releases spread the photo's path over three columns.
        name = "/".join(filter(None, cells[: coords.index("x")])).replace("\\", "/")
        if not name:
            raise InputError(f"{path}: line {line} has coordinates but names no photo")
        if any(cells[len(coords) :]):
            raise InputError(
                f"{path}: line {line} has more cells than the header; if numbers have decimal commas, "
                "save the file with semicolons between cells"
            )
        photos[i] = Photo(i, name, species=skeleton.name)
    order = [column for individual in individuals for part in names for column in columns[individual, part]]
    points = _numbers(body, order, delimiter, path).reshape(-1, len(names), 2)
    absent = np.isnan(points)
    if (halves := absent.any(axis=-1) & ~absent.all(axis=-1)).any():
        row, k = np.argwhere(halves)[0]
        line = body[row // len(individuals)][0]
        raise InputError(f"{path}: line {line} has only one of x and y for {names[k]!r}; fill in or clear both")
    poses = as_labelled(Poses.of(points, 2, image_ids=np.repeat(list(photos), len(individuals))))
    return Labels(photos, poses[poses.scores.any(axis=1)], skeleton)


def _hdf_rows(path: Path) -> list[_Row]:
    """The rows that its CSV file would have."""
    from awapose_ext.formats.pandas_hdf import read_frame  # h5py is slow to import

    frame = read_frame(path)
    levels = list(zip(*frame.columns, strict=False))[:0:-1]  # from the last, and without the scorer
    header = [[name, *level] for name, level in zip(("coords", "bodyparts", "individuals"), levels, strict=False)]
    body = [["/".join(key), *map(repr, row)] for key, row in zip(frame.rows, frame.values.tolist(), strict=True)]
    return list(enumerate([*header[::-1], *body], 2))


def _rows(path: Path) -> tuple[list[_Row], str]:
    """The rows that are not empty, and the delimiter, which is whatever follows the word `coords`."""
    text = read_text(path)
    if not (found := _COORDS_ROW.search(text)):
        raise InputError(f"{path}: has no header row that starts with `coords`; expected DeepLabCut's labelled data")
    reader = csv.reader(io.StringIO(text), delimiter=found[1], skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{path}: line {reader.line_num}: {error}") from None
    return [row for row in rows if any(row[1])], found[1]


def _header(rows: list[_Row], path: Path) -> tuple[dict[str, list[str]], list[_Row]]:
    """The header's rows by their first word, and the rows below it. Titles above it do no harm."""
    header = {}
    for position, (_, cells) in enumerate(rows):
        header[next(filter(None, cells)).casefold()] = cells
        if {"bodyparts", "coords"} <= header.keys():
            return header, rows[position + 1 :]
    raise InputError(f"{path}: needs the header rows `bodyparts` and `coords`; expected DeepLabCut's labelled data")


def _columns(header: dict[str, list[str]], coords: list[str], path: Path) -> dict[tuple[str, str], tuple[int, int]]:
    """The x and y columns of each individual's body part."""
    found: dict[tuple[str, str], dict[str, int]] = {}
    individual = part = ""
    for column, axis in enumerate(coords):
        if axis in ("x", "y"):  # of merged cells, only the first keeps its text
            individual = _cell(header.get("individuals", []), column) or individual
            part = _cell(header["bodyparts"], column) or part
            if not part or found.setdefault((individual, part), {}).setdefault(axis, column) != column:
                raise InputError(f"{path}: column {column + 1} needs a body part of its own; it has {part!r}")
    if halves := [repr(part) for (_, part), axes in found.items() if len(axes) < 2]:
        raise InputError(f"{path}: body part {some(halves)} needs both an x and a y column")
    landmarks = [part for individual, part in found if individual == _UNIQUE]
    if 0 < len(landmarks) < len(found):
        log.warning("%s: left out %s, which belong to no animal", path, some(landmarks))
        found = {key: axes for key, axes in found.items() if key[0] != _UNIQUE}
    return {key: (axes["x"], axes["y"]) for key, axes in found.items()}


def _cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _numbers(body: list[_Row], columns: list[int], delimiter: str, path: Path) -> Array:
    """The columns' values, row after row; NaN where empty. A file has decimal points or decimal commas, not both."""
    values = []
    examples: dict[str, str] = {}
    could_be_thousands = delimiter == ","
    for line, cells in body:
        if len(cells) <= max(columns):
            raise InputError(f"{path}: line {line} has {len(cells)} cells, too few for the header; is it cut short?")
        for column in columns:
            cell = cells[column]
            if cell.casefold() in _EMPTY:
                values.append(np.nan)
                continue
            if not _NUMBER.fullmatch(cell):
                raise InputError(
                    f"{path}: line {line}, column {column + 1} holds {cell[:40]!r}; expected a coordinate in pixels, "
                    "without thousands separators, or an empty cell"
                )
            for mark in ".,":
                if mark in cell and mark not in examples:
                    examples[mark] = f"{cell} on line {line}"
            could_be_thousands = could_be_thousands and ("," not in cell or len(cell.partition(",")[2]) == 3)
            values.append(float(cell.replace(",", ".")))
    if "," in examples and (could_be_thousands or "." in examples):
        raise InputError(
            f"{path}: cannot tell decimal marks from thousands separators in {' and '.join(examples.values())}; "
            "save the numbers without thousands separators and with decimal points"
        )
    return np.array(values, np.float64)
