"""A plan of commands, each run once: here, or by a shell that is given them as text."""

import fcntl
import logging
import os
import re
import shlex
import subprocess
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tqdm import tqdm

from awapose_ext.errors import InputError
from awapose_ext.formats.files import check_writable, write_bytes

log = logging.getLogger(__name__)

_TAIL_BYTES = 16_000
_TAIL_LINES = 8
_LINE_LENGTH = 600
# Stack frames, MMEngine's list of hooks and mim's own error would push the script's error out of sight.
_NOISE = re.compile(
    r'(?m)^(Traceback \(most recent.*|  File ".*(\n    .*)*|subprocess\.CalledProcessError.*'
    r"|(before|after)_\w+:|\([A-Z_ ]+\) \w+ *| -+ )\n"
)
_PROGRESS = re.compile(r"(?:Epoch|Iter)\(\w+\)[\[\]\d/ ]+\]")
_BEST = "best_*.pth"


@dataclass(frozen=True)
class BestCheckpoint:
    """Stands, in a command, for a training run's best checkpoint, whose name is known only once it has run."""

    folder: Path

    def find(self) -> Path:
        # A run that was killed while it replaced its best checkpoint leaves two.
        if found := sorted(self.folder.glob(_BEST), key=lambda path: path.stat().st_mtime):
            return found[-1]
        pointer = self.folder / "last_checkpoint"
        if not pointer.is_file():
            raise InputError(f"{self.folder}: holds no checkpoint; delete the folder to train again")
        log.warning("%s: no checkpoint was chosen on the validation set, so the last one is used", self.folder)
        return self.folder / Path(pointer.read_text().strip()).name


@dataclass(frozen=True)
class Step:
    """One command. It is finished once `folder/<action>.done` exists, so `folder` must be named after its settings.

    Attributes:
        resumable: Whether to add `--resume` when the folder holds a checkpoint. It is not always added, because it
            makes MMEngine forget `load_from`.
        files: Texts that the command reads, by path.
    """

    title: str
    folder: Path
    action: str
    command: tuple[str | BestCheckpoint, ...]
    resumable: bool = False
    files: Mapping[Path, str] = field(default_factory=dict)

    @property
    def marker(self) -> Path:
        return self.folder / f"{self.action}.done"

    @property
    def log_path(self) -> Path:
        return self.folder / f"{self.action}.log"

    @property
    def _resume(self) -> list[str]:
        return ["--resume"] if self.resumable and (self.folder / "last_checkpoint").is_file() else []

    def _write_files(self) -> None:
        for path, text in self.files.items():
            write_bytes(path, text.encode())

    def shell_line(self) -> str:
        """The command for a POSIX shell, marking the step as finished if it succeeds. Writes `files`."""
        self._write_files()
        words = [
            shlex.quote(word) if isinstance(word, str) else f"{shlex.quote(str(word.folder))}/{_BEST}"
            for word in (*self.command, *self._resume)
        ]
        return f"{' '.join(words)} && touch {shlex.quote(str(self.marker))}"

    def run(self) -> None:
        """Run it unless it is finished. Its output goes to `log_path`, whose end is shown if it fails."""
        if self.marker.exists():
            log.info("%s: finished earlier", self.title)
            return
        check_writable(self.folder)
        with self.log_path.open("ab") as output:
            # The lock is on the command's own output, so it outlasts us if we are killed and the command is not.
            try:
                fcntl.flock(output, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                log.info("%s: waiting for the process that is still writing %s", self.title, self.log_path)
                fcntl.flock(output, fcntl.LOCK_EX)
            if self.marker.exists():
                return
            self._write_files()
            argv = [word if isinstance(word, str) else str(word.find()) for word in self.command] + self._resume
            log.info("%s: %s; its log is %s", self.title, "resuming" if self._resume else "starting", self.log_path)
            output.write(os.fsencode(f"$ {shlex.join(argv)}\n"))
            output.flush()
            start = time.monotonic()
            with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output) as process:
                self._watch(process)
            if process.returncode:
                raise InputError(
                    f"{self.title} failed with exit status {process.returncode}. Run the same command again to go on "
                    f"from here. The end of {self.log_path}:\n{self._cause()}"
                )
            self.marker.touch()
        log.info("%s: finished in %s", self.title, tqdm.format_interval(time.monotonic() - start))

    def _watch(self, process: "subprocess.Popen[bytes]") -> None:
        with tqdm(desc=self.title, bar_format="{desc}: {elapsed}{postfix}", disable=None, leave=False) as bar:
            while process.poll() is None:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(1)
                bar.set_postfix_str("".join(_PROGRESS.findall(self._tail())[-1:]))

    def _tail(self) -> str:
        with self.log_path.open("rb") as file:
            file.seek(max(0, self.log_path.stat().st_size - _TAIL_BYTES))
            return file.read().decode(errors="replace")

    def _cause(self) -> str:
        lines = _NOISE.sub("", self._tail()).splitlines()
        return "\n".join(f"  {line[:_LINE_LENGTH]}" for line in lines[-_TAIL_LINES:])


def run_steps(steps: Iterable[Step]) -> None:
    for step in steps:
        step.run()


def shell_script(steps: Iterable[Step]) -> str:
    """The unfinished steps, one a line. A step runs only if the one before it succeeded."""
    lines = [step.shell_line() for step in steps if not step.marker.exists()]
    return " &&\n".join(lines)
