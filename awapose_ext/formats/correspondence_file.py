"""A correspondence table as JSON: each target keypoint, and the source keypoints that it starts from."""

from pathlib import Path

import msgspec

from awapose_ext.formats.editable import encode_editable, read_editable
from awapose_ext.formats.files import write_bytes
from awapose_ext.skeletons.correspondence import Table

VERSION = 1


class _File(msgspec.Struct, forbid_unknown_fields=True):
    table: dict[str, str | tuple[str, ...] | None]
    note: object = None


def read_table(path: Path) -> Table:
    """A row is a list of source names, or one name. An empty list or null means no counterpart."""
    file: _File = read_editable(path, _File, VERSION, "correspondence file")
    return {name: (row,) if isinstance(row, str) else row or () for name, row in file.table.items()}


def write_table(path: Path, table: Table) -> None:
    note = "Each target keypoint starts from the mean of the source keypoints listed for it; [] starts at random."
    write_bytes(path, encode_editable(dict(note=note, table=table), VERSION))
