"""The empty file that marks a data set as generated, so that its scores are never set against the papers'."""

from pathlib import Path

from awapose_ext.formats.files import write_bytes

_MARK = "SYNTHETIC"


def mark_synthetic(root: Path) -> None:
    write_bytes(root / _MARK, b"")


def is_synthetic(root: Path) -> bool:
    return (root / _MARK).exists()
