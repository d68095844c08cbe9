"""What every reader and writer shares: size limits, JSON, and writes that finish or leave nothing."""

import gc
import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import yaml

from awapose_ext.errors import InputError
from awapose_ext.limits import MAX_CONFIG_BYTES, MAX_FILE_BYTES

FORMAT_VERSION_KEY = "format_version"
_NOT_FINITE = re.compile(rb"NaN|-?Infinity")


def check_size(path: Path, limit: int = MAX_FILE_BYTES) -> None:
    """Refuse what is not a file, or is larger than `limit` bytes."""
    if not path.is_file():
        raise InputError(f"{path}: {'is not a file' if path.exists() else 'no such file'}")
    if (size := path.stat().st_size) > limit:
        raise InputError(f"{path}: is {size:,} bytes; the limit is {limit:,}")


def read_bytes(path: Path) -> bytes:
    check_size(path)
    return path.read_bytes()


def read_text(path: Path) -> str:
    check_size(path)
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8 (in a spreadsheet, 'CSV UTF-8')") from None


@contextmanager
def _without_collection() -> Iterator[None]:
    """Parsed values hold no cycles, and looking for some among millions of them takes as long as the parsing."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_without_collection()
def decode_json(data: bytes, source: object, schema: Any = Any, *, nan_is_null: bool = False) -> Any:
    """Parse UTF-8 JSON against a msgspec schema. `source` names the file in errors.

    Python writes NaN and Infinity, which JSON does not have. `nan_is_null` takes them for missing values.
    """
    data = data.removeprefix(b"\xef\xbb\xbf")
    try:
        try:
            return msgspec.json.decode(data, type=schema)
        except msgspec.DecodeError as error:
            place = re.search(r"\(byte (\d+)\)$", str(error))
            if not (place and (word := _NOT_FINITE.match(data, int(place[1])))):
                raise
            if not nan_is_null:
                raise InputError(f"has {word[0].decode()} at byte {place[1]}, which is no number in JSON") from None
            return msgspec.convert(json.loads(data, parse_constant=lambda _: None), schema)
    except RecursionError:
        raise InputError(f"{source}: is nested too deeply") from None
    except (msgspec.DecodeError, ValueError) as error:
        raise InputError(f"{source}: {error}") from None


def read_json(path: Path, schema: Any = Any, *, nan_is_null: bool = False) -> Any:
    return decode_json(read_bytes(path), path, schema, nan_is_null=nan_is_null)


def read_yaml(path: Path) -> Any:
    """Plain values, with every scalar as text: `on` and `1` are names of body parts as good as any."""
    check_size(path, MAX_CONFIG_BYTES)
    try:
        return yaml.load(path.read_bytes(), yaml.BaseLoader)
    except RecursionError:
        raise InputError(f"{path}: is nested too deeply") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path}: is not valid YAML: {' '.join(str(error).split())}") from None


@_without_collection()
def conform(value: object, schema: Any, path: Path, kind: str) -> Any:
    """Check parsed values against a msgspec schema. Not strictly: exporters write 640.0 and "640" for 640."""
    try:
        return msgspec.convert(value, schema, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: is not {kind}: {error}") from None


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Path):
        return str(value)
    raise NotImplementedError(f"cannot write {type(value).__name__} as JSON")


def encode_json(value: object, *, indent: bool = False) -> bytes:
    """NumPy values and paths are accepted. NaN becomes null."""
    data = msgspec.json.encode(value, enc_hook=_plain)
    return msgspec.json.format(data) + b"\n" if indent else data


def write_json(path: Path, value: object, *, indent: bool = False) -> None:
    write_bytes(path, encode_json(value, indent=indent))


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(data)


def check_version(found: object, supported: int, source: object) -> None:
    """Refuse a stored file that a later release wrote."""
    if not isinstance(found, int) or not 1 <= found <= supported:
        raise InputError(f"{source}: has format version {found!r}, and this release reads up to {supported}; upgrade")


def printable(path: Path) -> str:
    """A path that JSON and a terminal can take, even where its bytes are not UTF-8."""
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")


def _draft_stem(name: str) -> str:
    """Short enough to leave room in a file name, and not shared with another file's."""
    return name if len(name) <= 50 else name[:40] + hashlib.sha256(os.fsencode(name)).hexdigest()[:10]


def remove_drafts(folder: Path, names: Iterable[str]) -> None:
    """Remove what killed runs left of these files."""
    stems = set(map(_draft_stem, names))
    for draft in folder.glob(".*.partial"):
        if (match := re.fullmatch(r"(?s)\.(.*)\.[0-9]+\.partial", draft.name)) and match[1] in stems:
            draft.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden draft beside `path` that takes its place on success, so that `path` is never half written.

    The draft's name ends in `.partial`: a writer that goes by extension must be told the format.
    """
    draft = path.with_name(f".{_draft_stem(path.name)}.{os.getpid()}.partial")
    with writing(path, draft):
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def writing(path: Path, draft: Path | None = None) -> Iterator[None]:
    """Make the file's folder, and name the file in an error that is not another file's."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        if error.filename is not None and Path(error.filename) not in (draft, *path.parents):
            raise
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None


def check_writable(folder: Path) -> None:
    """Create an output folder, and fail now rather than after the work if it takes no files."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"\0")
    except OSError as error:
        raise InputError(f"{folder}: cannot be written to: {error.strerror}") from None


def check_not_input(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse to write over a file that is being read."""
    sources = {path.resolve() for path in inputs}
    for output in outputs:
        if output.resolve() in sources:
            raise InputError(f"{output}: is an input, and would be overwritten; choose another --out")
