"""The config.py of a prepared folder. It names no absolute path that it can work out, so the folder can be moved."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from awapose_ext.errors import InputError
from awapose_ext.formats.correspondence_file import read_table
from awapose_ext.formats.skeleton_file import SKELETON_FILE, read_skeleton
from awapose_ext.shipped import config_path
from awapose_ext.urls import is_url

MODELS = {"dinov2": "dinov2", "dinov2-base": "dinov2-base", "tiny": "hrnet-tiny", "w48": "hrnet-w48"}
"""Each one's config in custom/. The first is the default."""
_FLIP_TEST = "dict(flip_test=__here.has_flip_pairs)"


@dataclass(frozen=True)
class OwnNetwork:
    """The top-level settings that put another network in the place of the one that `recipe`, a key of `MODELS`, has."""

    name: str
    recipe: str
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


def _opening(base: str, data: str = "") -> str:
    return (
        "# Written by `awapose prepare custom`. Settings added here override those of the base config.\n"
        f'_base_ = [__import__("awapose_ext").shipped_config("custom/{base}.py")]\n'
        '__here = __import__("awapose_ext").ConfigFolder()  # this folder, wherever it is moved\n'
        f"data = dict(root=__here.path(){data})\n"
    )


def detector_text() -> str:
    return _opening("faster-rcnn-r18")


def config_text(model: str | OwnNetwork, keypoint_count: int, crops: bool) -> str:
    """`model` is one of `MODELS`. `crops` is whether prediction can find the animal's box from its keypoints."""
    text = _opening(MODELS[model if isinstance(model, str) else model.recipe], ', boxes="labels"' * crops)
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
    lines = "".join(
        f"    {_literal(key)}: {_literal(value)},\n" for key, value in {"_delete_": True, **settings}.items()
    )
    return f"{name} = {{\n{lines}}}\n"


def earlier_model(out: Path) -> str:
    """The model that the folder was prepared for, so that its runs can go on. In a new folder, the default."""
    text = (out / "config.py").read_bytes() if (out / "config.py").is_file() else b""
    return next((name for name, base in MODELS.items() if f"custom/{base}.py".encode() in text), next(iter(MODELS)))
