"""The error that users are meant to read."""

from collections.abc import Iterable


class InputError(ValueError):
    """A file, option or setting that cannot be used. The message names it, the cause and the fix."""


class MissingFileError(InputError, FileNotFoundError):
    """Also what a program expects that was written for stock MMEngine."""


def some(items: Iterable[object], limit: int = 5) -> str:
    """List the first few items for a message, and count the rest."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest
