"""A table of numbers that pandas saved as HDF5, read without pandas, which would unpickle whatever it found there."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from awapose_ext.errors import InputError
from awapose_ext.formats.files import check_size
from awapose_ext.formats.plain_pickle import load_small
from awapose_ext.limits import MAX_FILE_BYTES
from awapose_ext.poses import Array

Key = tuple[str, ...]
"""A row's or a column's name, level by level."""


@dataclass(frozen=True, eq=False)
class Frame:
    rows: list[Key]
    columns: list[Key]
    values: Array


def read_frame(path: Path) -> Frame:
    """The file's first table, in pandas' `fixed` or `table` layout."""
    check_size(path)
    try:
        with h5py.File(path, "r", locking=False) as file:
            groups = [group for name in file if "pandas_type" in (group := _member(file, name)).attrs]
            if not groups:
                raise ValueError("it holds no table of pandas")
            rows, columns, blocks = (_table if "table" in groups[0] else _fixed)(groups[0])
        values = {key: block[:, i] for keys, block in blocks for i, key in enumerate(keys)}
        return Frame(
            rows, columns, np.array([values[key] for key in columns], float).T.reshape(len(rows), len(columns))
        )
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        raise InputError(f"{path}: cannot be read as DeepLabCut's labels: {error}. Give its CSV file") from None


def _member(group: Any, name: str) -> Any:
    if not isinstance(group.get(name, getlink=True), h5py.HardLink):
        raise ValueError(f"it lacks {name}")
    return group[name]


def _array(group: Any, name: str) -> Array:
    data = _member(group, name)
    if data.dtype.hasobject:
        raise ValueError("it holds Python objects, which are never loaded")
    if data.external or data.is_virtual or data.nbytes > MAX_FILE_BYTES:
        raise ValueError(f"{name} is kept in another file, or is over {MAX_FILE_BYTES:,} bytes")
    return np.zeros(0) if "shape" in data.attrs else data[()]  # pandas saves an empty array as a stand-in of size 1


def _texts(values: Any) -> list[str]:
    return [value.decode() if isinstance(value, bytes) else str(value) for value in values]


def _keys(group: Any, axis: str) -> list[Key]:
    if group.attrs[f"{axis}_variety"] != b"multi":
        return [(text,) for text in _texts(_array(group, axis).tolist())]
    levels = []
    for n in range(group.attrs[f"{axis}_nlevels"]):
        names = [*_texts(_array(group, f"{axis}_level{n}").tolist()), ""]  # the code of an absent one is -1
        levels.append([names[code] for code in _array(group, f"{axis}_label{n}").tolist()])
    return list(zip(*levels, strict=True))


_Parts = tuple[list[Key], list[Key], list[tuple[list[Key], Array]]]


def _fixed(group: Any) -> _Parts:
    rows, blocks = _keys(group, "axis1"), []
    for n in range(group.attrs["nblocks"]):
        keys = _keys(group, f"block{n}_items")
        blocks.append((keys, _array(group, f"block{n}_values").reshape(len(rows), len(keys))))
    return rows, _keys(group, "axis0"), blocks


def _table(group: Any) -> _Parts:
    table, notes = _array(group, "table"), group["table"].attrs

    def keys(pickled: Any) -> list[Key]:
        return [tuple(_texts(key)) for key in pickled]

    fields = [name for name in table.dtype.names or () if name.startswith("values_block")]
    blocks = [(keys(load_small(bytes(notes[f"{name}_kind"]))), table[name]) for name in fields]
    ((_, columns),) = load_small(bytes(group.attrs["non_index_axes"]))
    return [(text,) for text in _texts(table["index"].tolist())], keys(columns), blocks
