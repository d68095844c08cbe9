"""The account of what a preparation left out."""

from collections import defaultdict
from collections.abc import Sequence

from awapose_ext.errors import InputError, some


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
