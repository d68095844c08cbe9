"""Where this installation keeps its configs and its `mim`."""

import sys
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
"""Inside the package in a wheel, and beside it in a checkout."""


def config_path(name: str) -> Path:
    """The shipped config of a name such as 'awa/hrnet-w48.py'."""
    return CONFIGS / name


def config_paths() -> list[Path]:
    return sorted(path for path in CONFIGS.glob("*/*.py") if path.parent.name != "_base_")


def mim_command() -> list[str]:
    """The start of a command line that runs this environment's `mim`, whether or not that is on PATH."""
    return [sys.executable, "-m", "mim"]
