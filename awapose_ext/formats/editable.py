"""Small JSON files that people edit: one entry a line, and a format version that a new file may leave out."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from awapose_ext.errors import InputError
from awapose_ext.formats.files import FORMAT_VERSION_KEY, check_version, read_json

_inline = partial(json.dumps, ensure_ascii=False)


def read_editable(path: Path, schema: Any, version: int, kind: str) -> Any:
    """Check the version, and then the rest against a msgspec schema. `kind` says what the file should have been."""
    content = read_json(path)
    if isinstance(content, dict):
        check_version(content.pop(FORMAT_VERSION_KEY, version), version, path)
    try:
        return msgspec.convert(content, schema)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: is not a {kind}: {error}") from None


def encode_editable(content: Mapping[str, object], version: int) -> bytes:
    entries = [f"  {_inline(key)}: {_block(value)}" for key, value in {FORMAT_VERSION_KEY: version, **content}.items()]
    return ("{\n" + ",\n".join(entries) + "\n}\n").encode()


def _block(value: object) -> str:
    if value and isinstance(value, Mapping):
        return "{\n" + ",\n".join(f"    {_inline(key)}: {_inline(item)}" for key, item in value.items()) + "\n  }"
    if value and isinstance(value, tuple | list):
        return "[\n" + ",\n".join(f"    {_inline(item)}" for item in value) + "\n  ]"
    return _inline(value)
