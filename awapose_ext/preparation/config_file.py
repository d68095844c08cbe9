"""The config.py of a prepared folder. It names no absolute path that it can work out, so the folder can be moved."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from awapose_ext.errors import InputError
from awapose_ext.formats.correspondence_file import read_table
from awapose_ext.formats.skeleton_file import read_skeleton
from awapose_ext.preparation.prepared_set import SKELETON_FILE
from awapose_ext.shipped import config_path
from awapose_ext.urls import is_url

MODELS = ("tiny", "w48")
_FLIP_TEST = "dict(flip_test=__here.has_flip_pairs)"


@dataclass(frozen=True)
class OwnNetwork:
    """The top-level settings that put a network from the user's config file in the place of HRNet-W48."""

    name: str
    settings: Mapping[str, Any]
    targets: Mapping[str, Any] | None
    """The pipeline's step that makes the targets, where that is not the codec alone."""


def shipped_config(name: str) -> str:
    """For a config's `_base_`: where this installation has a config such as 'custom/hrnet-tiny.py'."""
    return str(config_path(name))


class ConfigFolder:
    """The folder of the config file that makes this. MMEngine gives a config no `__file__`."""

    def __init__(self) -> None:
        self._folder = Path(sys._getframe(1).f_code.co_filename).resolve().parent

    def path(self, relative: str = ".") -> str:
        return os.path.normpath(self._folder / relative)

    @property
    def has_flip_pairs(self) -> bool:
        return bool(read_skeleton(self._folder / SKELETON_FILE).flip_pairs)


def _literal(value: object) -> str:
    """Python source. MMEngine rewrites `{{ ... }}` anywhere in a config's text, so braces in strings are escaped."""
    if isinstance(value, str):
        return ascii(value).replace("{", r"\x7b")
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_literal(key)}: {_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        items = "".join(f"{_literal(item)}, " for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    return repr(value)


def _file(path: Path, out: Path) -> str:
    """A file in the folder that holds `out` is taken to move with it."""
    path, out = path.resolve(), out.resolve()
    return f"__here.path({_literal(os.path.relpath(path, out))})" if out.parent in path.parents else _literal(str(path))


def start_line(init: str | None, table: Path | None, out: Path) -> str:
    """The line that starts training from a checkpoint, if one is given."""
    if not init:
        if table:
            raise InputError("--table says how to start from a checkpoint; name that with --init")
        return ""
    if table:
        read_table(table)
    if not is_url(init) and not Path(init).is_file():
        raise InputError(f"{init}: no such file; --init takes a checkpoint's path or URL")
    checkpoint = _literal(init) if is_url(init) else _file(Path(init), out)
    return f"init = dict(checkpoint={checkpoint}, table={table and _file(table, out)})\n"


def config_text(model: str | OwnNetwork, keypoint_count: int) -> str:
    """`model` is one of `MODELS`."""
    base = f"custom/hrnet-{model if isinstance(model, str) else 'w48'}.py"
    text = (
        "# Written by `awapose prepare custom`. Settings added here override those of the base config.\n"
        f'_base_ = [__import__("awapose_ext").shipped_config("{base}")]\n'
        '__here = __import__("awapose_ext").ConfigFolder()  # this folder, wherever it is moved\n'
        "data = dict(root=__here.path())\n"
    )
    if isinstance(model, str):
        return text + f"model = dict(head=dict(out_channels={keypoint_count}), test_cfg={_FLIP_TEST})\n"
    text += f"\n# The network of {_literal(model.name)}\n"
    text += "".join(_assignment(name, value) for name, value in model.settings.items())
    text += f'model["test_cfg"].update({_FLIP_TEST})\n'
    if model.targets:
        text += f"_base_.train_dataloader.dataset.pipeline[-2] = {_literal(model.targets)}\n"
    return text


def _assignment(name: str, settings: Mapping[str, Any]) -> str:
    """In place of the base's, and one key a line."""
    lines = "".join(f"    {key}={_literal(value)},\n" for key, value in settings.items())
    return f"{name} = dict(\n    _delete_=True,\n{lines})\n"
