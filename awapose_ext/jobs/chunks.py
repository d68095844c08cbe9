"""Work that outlives a killed run: each chunk of frames is saved under a hash of all that its poses depend on."""

import hashlib
import logging
from collections.abc import Iterable
from pathlib import Path

from awapose_ext.errors import InputError
from awapose_ext.formats.resume_state import Notes, read_chunk
from awapose_ext.poses import Poses

log = logging.getLogger(__name__)


def file_identity(path: Path) -> tuple[str, int, int, int]:
    """Changes if the file is touched."""
    stat = path.stat()
    return str(path.absolute()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def chunk_key(fingerprint: str, parts: Iterable[object]) -> str:
    digest = hashlib.sha256(fingerprint.encode())
    for part in parts:
        digest.update(repr(part).encode())
    return digest.hexdigest()


def saved_chunk(path: Path, keypoint_count: int) -> tuple[Poses, Notes] | None:
    """None if it has yet to be computed."""
    try:
        return read_chunk(path, keypoint_count) if path.exists() else None
    except InputError as error:
        log.warning(f"Computing a chunk again: {error}")
        return None
