"""What both kinds of preparation share: the account of what was left out, and writing the result as a whole."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from awapose_ext.errors import InputError, some
from awapose_ext.formats.files import replacing


class LeftOut(defaultdict[str, list[str]]):
    """The names of what was left out, by a reason that reads on from their number: 'photos without a box'."""

    def __init__(self) -> None:
        super().__init__(list)

    def add_missing(self, names: Sequence[str], total: int, folder: object, *, skip: bool) -> None:
        """Record photos that are not on disk, or refuse them."""
        if names and (not skip or len(names) == total):
            fix = "" if len(names) == total else ", or leave them out with --skip-missing"
            raise InputError(
                f"{folder}: {len(names):,} of {total:,} labelled photos are missing: {some(names)}. "
                f"Name their folder with --images{fix}"
            )
        if names:
            self["photos missing from disk"] += names


def write_together(files: Iterable[tuple[Path, bytes]]) -> None:
    """Replace no file until all are written: a new training set beside an old test set would leak."""
    with ExitStack() as stack:
        for path, content in files:
            stack.enter_context(replacing(path)).write_bytes(content)
