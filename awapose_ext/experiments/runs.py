"""Training and testing through stock `mim`, as steps in folders that are named after everything they depend on."""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import re
import shlex
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from awapose_ext import shipped
from awapose_ext.errors import InputError
from awapose_ext.experiments.steps import BestCheckpoint, Step

FORMAT_VERSION = 1
"""Part of every folder's digest: raising it makes a release leave earlier releases' folders alone."""
_MANGLED = re.compile(r"""[\s,()\[\]'"]""")
"""What `--cfg-options` drops from a value, or splits it at."""


def digest(settings: object, inputs: Iterable[Path] = ()) -> str:
    """Ten characters that change with the settings, and with the content of the input files and folders."""
    total = hashlib.sha256(json.dumps([FORMAT_VERSION, settings], default=str).encode())
    for source in inputs:
        for path in sorted(source.rglob("[!.]*.json")) if source.is_dir() else [source]:
            with path.open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:10]


@dataclass(frozen=True)
class Run:
    """One model to train and test. Make one with `Run.plan`.

    Attributes:
        package: 'mmpose' or 'mmdet'.
        resolved: The config with its bases, `settings` and `options` merged in.
        settings: Config values by dotted key, such as {'data.fold': 1}. Any path is safe here.
        options: 'KEY=VALUE' words as the user typed them, for `--cfg-options`.
        launcher: mim's own options, such as ['--launcher', 'pytorch', '--gpus', '2'].
    """

    name: str
    package: str
    config: Path
    folder: Path
    resolved: Mapping[str, Any]
    settings: Mapping[str, object]
    options: Sequence[str]
    launcher: Sequence[str]

    @classmethod
    def plan(
        cls,
        name: str,
        package: str,
        config: Path,
        out: Path,
        settings: Mapping[str, object],
        *,
        inputs: Iterable[Path] = (),
        options: Sequence[str] = (),
        launcher: Sequence[str] = (),
    ) -> Run:
        """A run in `out/<name>-<digest>`. Nothing is written.

        The digest covers the config with its bases and overrides, the files that it names, such as a checkpoint to
        start from, and `inputs`: label files, or folders of them. The launcher is left out, so that a call on a login
        node finds what the cluster made.
        """
        if clashes := [option for option in options if option.partition("=")[0] in settings]:
            raise InputError(f"--cfg-options {clashes[0]}: the experiment sets this itself; leave it out")
        resolved = _resolve(config, settings, options)
        folder = out.absolute() / f"{name}-{digest(resolved, [*inputs, *dict.fromkeys(_files_named(resolved))])}"
        return cls(name, package, config.absolute(), folder, resolved, settings, options, launcher)

    @property
    def checkpoint(self) -> BestCheckpoint:
        """`checkpoint.find()` is its path, once trained."""
        return BestCheckpoint(self.folder)

    @property
    def test_folder(self) -> Path:
        return self.folder / "test"

    def train(self) -> Step:
        return self._step("train", self.folder, (), {})

    def test(self, dump: str) -> Step:
        """Test the best checkpoint, and write its predictions to `test_folder / dump`."""
        arguments = ("--checkpoint", self.checkpoint)
        return self._step("test", self.test_folder, arguments, {"test_evaluator.dump": self.test_folder / dump})

    def _step(
        self, action: str, folder: Path, arguments: tuple[str | BestCheckpoint, ...], extra: Mapping[str, object]
    ) -> Step:
        settings = {**self.settings, **extra}
        awkward = {k: str(v) for k, v in settings.items() if isinstance(v, Path) and _MANGLED.search(str(v))}
        config = folder / f"{action}-settings.py" if awkward else self.config
        options = [f"{key}={_word(value)}" for key, value in settings.items() if key not in awkward]
        options += self.options
        command = (
            *(*shipped.mim_command(), action, self.package, str(config), *arguments, *self.launcher),
            *("--work-dir", str(folder), *(["--cfg-options", *options] if options else [])),
        )
        files = {config: _config_text(self.config, awkward)} if awkward else {}
        return Step(f"{self.name}, {action}ing", folder, action, command, action == "train", files)


def _word(value: object) -> str:
    return f"[{','.join(map(str, value))}]" if isinstance(value, list | tuple) else str(value)


def _config_text(base: Path, settings: Mapping[str, str]) -> str:
    """A config that differs from `base` in these dotted keys."""
    tree: dict[str, Any] = {"_base_": str(base)}
    for key, value in settings.items():
        *parents, leaf = key.split(".")
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[leaf] = value

    def source(value: Any) -> str:
        if isinstance(value, str):
            return ascii(value).replace("{", r"\x7b")  # MMEngine substitutes {{...}} even inside a string
        return f"dict({', '.join(f'{key}={source(item)}' for key, item in value.items())})"

    return "".join(f"{key} = {source(value)}\n" for key, value in tree.items())


def _resolve(config: Path, settings: Mapping[str, object], options: Sequence[str]) -> dict[str, Any]:
    from mmengine.config import Config, DictAction  # slow to import, and not needed for --help

    if not config.is_file():
        raise InputError(f"{config}: no such config; `awapose configs` lists the shipped ones")
    if malformed := [option for option in options if "=" not in option]:
        raise InputError(f"--cfg-options {malformed[0]}: expected KEY=VALUE")
    overrides = argparse.Namespace()
    try:
        DictAction([], "values")(None, overrides, options)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "pkg_resources")  # how MMEngine finds an `mmpose::` base
            loaded = Config.fromfile(str(config), import_custom_modules=False)
        if absent := [key for key in settings if key.partition(".")[0] not in loaded]:
            raise InputError(f"{config}: would ignore {absent[0]}; base it on a config that `awapose configs` lists")
        loaded.merge_from_dict(
            {k: str(v) if isinstance(v, Path) else v for k, v in settings.items()} | overrides.values
        )
    except InputError:
        raise
    except Exception as error:  # a config is a program, and can fail in any way
        what = f"{config} with {shlex.join(options)}" if options else config
        raise InputError(f"{what}: cannot be loaded as a config: {type(error).__name__}: {error}") from None
    return dict(loaded.to_dict())


def _files_named(value: object) -> Iterator[Path]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _files_named(item)
    elif isinstance(value, str) and Path(value).suffix and os.path.isfile(value):  # noqa: PTH113 - it never raises
        yield Path(value)
