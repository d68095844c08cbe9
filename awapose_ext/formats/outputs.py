"""The one rule for what a command may write over: its own result for the same input, and nothing else."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from awapose_ext.errors import InputError, some
from awapose_ext.formats.files import check_not_input, check_writable, printable, remove_drafts
from awapose_ext.formats.ledger import Entry, content_hash, editing_ledger, read_ledger, sample_hash, short_hash
from awapose_ext.urls import is_url

_ADVICE = "Choose another --out, or give --overwrite."


def named(*words: object) -> str:
    """An input that is known by its name alone."""
    return short_hash(ascii(words).encode())


def located(path: Path, folder: Path) -> str:
    """An input that is known by its place, as seen from the output folder, so that the two can move together."""
    return named(os.path.relpath(path.resolve(), folder.resolve()))


def recorded(path: Path, folder: Path) -> str:
    """An input that is known by its place and its content: tomorrow's recording may have today's name."""
    return named(located(path, folder), sample_hash(path) if os.access(path, os.R_OK) and path.is_file() else None)


def model_input(source: str, out: Path) -> str:
    """A checkpoint, by its URL or as a file."""
    return named(source) if is_url(source) else recorded(Path(source).expanduser(), out.parent)


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        return (stat := path.stat()).st_ino, stat.st_mtime_ns
    return None


class Outputs:
    """The files that a command is going to write in one folder. Making it checks them, before any work.

    A file may be replaced if it is as we wrote it, and all that it was made from is among its inputs now. So more
    photos or another model are fine, and nothing is lost that this run does not make anew.

    Args:
        files: Each one's inputs, from `named`, `located` or `recorded`.
        reads: Files that the command reads. Not even `overwrite` replaces them.
        replaceable: Says of a file that the ledger does not know whether its content shows it to be such a result.
    """

    def __init__(
        self,
        folder: Path,
        files: Mapping[Path, Iterable[str]],
        *,
        overwrite: bool = False,
        reads: Iterable[Path] = (),
        replaceable: Callable[[Path], bool] = lambda path: False,
        advice: str = _ADVICE,
    ) -> None:
        self.folder, self.overwrite, self.replaceable, self.advice = folder, overwrite, replaceable, advice
        self.files = {path: frozenset(inputs) for path, inputs in files.items()}
        check_not_input(self.files, reads)
        if blocked := [path for path in self.files if path.is_dir()]:
            raise InputError(f"{blocked[0]}: is a folder, where a result must go; choose another name")
        check_writable(folder)
        self._found = read_ledger(folder)
        self._check(self._found)

    def _key(self, path: Path) -> str:
        return printable(path.relative_to(self.folder))

    def _objection(self, path: Path, entry: Entry | None) -> str | None:
        other = entry is not None and not entry.inputs <= self.files[path]
        if entry is not None and entry.content is None and other:
            return "is being written from other input, or was until that run was killed"
        if not os.path.lexists(path):
            return None
        if entry is None or not path.is_file():
            return None if self.replaceable(path) else "exists, and is not this command's result for the same input"
        if other:
            return "holds the result for other input"
        return None if entry.content in (None, content_hash(path)) else "has been changed since it was written"

    def _check(self, entries: Mapping[str, Entry]) -> None:
        if self.overwrite:
            return
        objections = {path: why for path in self.files if (why := self._objection(path, entries.get(self._key(path))))}
        if objections:
            (path, why), *others = objections.items()
            also = f" (and so would {some((other.name for other, _ in others), 3)})" if others else ""
            raise InputError(f"{path}: {why}, and would be lost{also}. {self.advice}")

    def leave_out(self, inputs: Iterable[str]) -> None:
        """These could not be read, so no result is made from them, and a repaired copy may take their place."""
        unread = set(inputs)
        self.files = {path: own - unread for path, own in self.files.items()}

    def finished(self, path: Path, recipe: str) -> Entry | None:
        """The file's entry, if it was made by this recipe before this run, and is as it was written."""
        entry = self._found.get(self._key(path))
        return (
            entry
            if entry and entry.recipe == recipe and path.is_file() and content_hash(path) == entry.content
            else None
        )

    def keep(self, paths: Iterable[Path]) -> None:
        """These are not going to be written after all."""
        for path in paths:
            del self.files[path]

    def finish(self, paths: Iterable[Path], recipe: str, summary: object = None) -> None:
        """Note now that these are complete, so that a rerun can skip them even if this run is killed."""
        done = {self._key(path): Entry(self.files[path], content_hash(path), recipe, summary) for path in paths}
        with editing_ledger(self.folder) as entries:
            entries.update(done)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Write the files inside this. Those that get written are noted, and on success stale drafts are removed."""
        with editing_ledger(self.folder) as entries:
            self._check(entries)
            earlier = {path: (entries.get(self._key(path)), _stamp(path)) for path in self.files}
            entries.update({self._key(path): Entry(inputs) for path, inputs in self.files.items()})
        try:
            yield
        finally:
            with (
                suppress(OSError, InputError),
                editing_ledger(self.folder) as entries,
            ):  # on a full disk, keep the first error
                for path, (entry, stamp) in earlier.items():
                    if (now := entries.get(self._key(path))) and now.recipe:
                        continue
                    if _stamp(path) not in (None, stamp):
                        entries[self._key(path)] = Entry(self.files[path], content_hash(path))
                    elif entry is not None and stamp is not None:
                        entries[self._key(path)] = entry
                    else:
                        entries.pop(self._key(path), None)
        names = defaultdict(list)
        for path in self.files:
            names[path.parent].append(path.name)
        for folder, own in names.items():
            remove_drafts(folder, own)


def one_output(
    path: Path, inputs: Iterable[str], *, overwrite: bool = False, reads: Iterable[Path] = (), advice: str = _ADVICE
) -> Outputs:
    return Outputs(path.parent, {path: inputs}, overwrite=overwrite, reads=reads, advice=advice)
