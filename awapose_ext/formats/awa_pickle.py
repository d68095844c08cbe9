"""Pickles that hold only dicts, lists, strings and numbers, read so that they can do nothing else."""

import io
import pickle
import re
from pathlib import Path
from typing import Any

import msgspec

from awapose_ext.errors import InputError
from awapose_ext.formats.files import check_size
from awapose_ext.formats.plain_pickle import NoGlobals

MAX_PICKLE_BYTES = 32 << 20
"""The release's largest, a list of all its photos, has 4 MB."""

# Forbidding globals stops code, but a few damaged bytes can still make the unpickler allocate gigabytes (a huge memo
# index or string length) or overflow its stack (nested tuples). So the instructions are checked first: by a regular
# expression, since `pickletools.genops` takes longer than all the rest of `prepare awa`.
_NUMBER = rb"(?:G.{8}|J.{4}|M..|K.|[IF][^\n]{1,32}\n)"
_INSTRUCTIONS = (
    rb"\(%s+t|%s{2}\x86" % (_NUMBER, _NUMBER),  # tuples, of numbers only
    rb"[\x94(\]}aesudlN\x88\x89]",  # containers, None and booleans
    _NUMBER,
    rb"\x8c(?:%s)" % b"|".join(rb"\x%02x.{%d}" % (n, n) for n in range(256)),  # short strings
    rb"X(?:%s)" % b"|".join(rb"\x%02x\0\0\0.{%d}" % (n, n) for n in range(256)),
    rb"V[^\n]{0,255}\n",
    rb"[hq].|[jr]..[\0-\x0f]\0|[gp]\d{1,6}\n",  # the memo, up to a million entries
    rb"\x80.|\x95.{4}\0{4}",  # protocol and frame
)
_PLAIN = re.compile(rb"(?:%s){1,1000}" % b"|".join(_INSTRUCTIONS), re.DOTALL)


def read_pickle(path: Path, schema: Any) -> Any:
    """Read plain data and check it against a msgspec schema."""
    check_size(path, MAX_PICKLE_BYTES)
    data, end = path.read_bytes(), 0
    while plain := _PLAIN.match(data, end):
        end = plain.end()
    fix = "restore it from the authors' repository"
    if data[end : end + 1] != pickle.STOP:
        raise InputError(
            f"{path}: is damaged at byte {end:,}, or holds Python objects, which are never loaded; "
            f"expected a pickle of dicts, lists, strings and numbers; {fix}"
        )
    try:
        content = NoGlobals(io.BytesIO(data)).load()
    except Exception as error:  # pickle documents no limit to what damaged data raises
        raise InputError(f"{path}: is not a valid pickle: {error}; {fix}") from None
    try:
        return msgspec.convert(content, schema)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"{path}: is not laid out as in AwA-Pose: {error}; {fix}") from None
