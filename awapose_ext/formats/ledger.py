"""The hidden file in which an output folder notes which of its files our commands wrote, and from what."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from awapose_ext.formats.files import check_version, write_bytes

NAME = ".awapose-results"
VERSION = 1
_SAMPLE_BYTES = 8192


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    """Attributes:
    inputs: What the file was made from, as short hashes.
    content: A hash of the file as it was written. None while a command is at work on it, or after one was killed.
    recipe: A hash of the model and settings, for a file that need not be made again with the same.
    summary: What the command reported of it.
    """

    inputs: frozenset[str]
    content: str | None = None
    recipe: str | None = None
    summary: Any = None


class _Header(msgspec.Struct):
    format_version: int


class _Ledger(_Header):
    files: dict[str, Entry]


def short_hash(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def content_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def sample_hash(path: Path) -> str:
    """From a file's size, start, middle and end: quick for a long video, and enough to tell two recordings apart."""
    with path.open("rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        places = (0, size // 2, max(size - _SAMPLE_BYTES, 0))
        return short_hash(b"%d" % size + b"".join(os.pread(file.fileno(), _SAMPLE_BYTES, place) for place in places))


def read_ledger(folder: Path) -> dict[str, Entry]:
    """The entries by relative path. A damaged ledger vouches for nothing, so that nothing is replaced."""
    with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
        data = (folder / NAME).read_bytes()
        check_version(msgspec.json.decode(data, type=_Header).format_version, VERSION, folder / NAME)
        return msgspec.json.decode(data, type=_Ledger).files
    return {}


@contextmanager
def editing_ledger(folder: Path) -> Iterator[dict[str, Entry]]:
    """Yield the entries, and save them afterwards. Commands that share the folder take turns."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some cluster file systems have no locks
            fcntl.flock(handle, fcntl.LOCK_EX)
        entries = read_ledger(folder)
        yield entries
        if entries:
            write_bytes(folder / NAME, msgspec.json.encode(_Ledger(VERSION, entries), order="sorted"))
        else:
            (folder / NAME).unlink(missing_ok=True)
    finally:
        os.close(handle)
