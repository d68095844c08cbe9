"""The error that users are meant to read."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """A file, option or setting that cannot be used. The message names it, the cause and the fix."""


class MissingFileError(InputError, FileNotFoundError):
    """Also what a program expects that was written for stock MMEngine."""


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the file's name in front of an `InputError` from code that does not know it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def optional(module: str, needed_for: object) -> ModuleType:
    """Import a module of the `labs` extra."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(f"{needed_for}: needs {module} ({error}); pip install 'awapose_ext[labs]'") from None


def some(items: Iterable[object], limit: int = 5) -> str:
    """List the first few items for a message, and count the rest."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest
