"""The model index that is installed with MMPose and with MMDetection: each published checkpoint and its config."""

import os
import re
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import yaml

from awapose_ext.compat.zoo_configs import config_file
from awapose_ext.errors import MissingFileError
from awapose_ext.urls import is_url

_SUFFIXES = (".pth", ".pt", ".onnx", ".ckpt", ".tar")


@dataclass(frozen=True)
class ZooModel:
    """`config` is None where the package lacks the file."""

    name: str
    url: str
    config: Path | None
    aliases: tuple[str, ...] = ()

    @property
    def file_name(self) -> str:
        return self.url.rpartition("/")[2]


def package_data(package: str) -> Path:
    """The folder that the index and the stock configs name their files from."""
    spec = find_spec(package)
    assert spec and spec.origin, f"{package} is a dependency"
    return Path(spec.origin).parent / ".mim"


def _read(path: Path) -> Any:
    return yaml.load(path.read_bytes(), yaml.CSafeLoader)


@cache
def zoo_models(package: str) -> tuple[ZooModel, ...]:
    """`package` is 'mmpose' or 'mmdet'."""
    root = package_data(package)
    pages = (_read(root / name) for name in _read(root / "model-index.yml")["Import"] if (root / name).is_file())
    listed = [model for page in pages for model in page.get("Models") or () if isinstance(model.get("Weights"), str)]
    return tuple(dict.fromkeys(_model(entry, root) for entry in listed))


def _model(entry: dict[str, Any], root: Path) -> ZooModel:
    alias = entry.get("Alias") or ()
    aliases = (alias,) if isinstance(alias, str) else tuple(alias)
    return ZooModel(entry["Name"], entry["Weights"], config_file(root, entry["Config"]), aliases)


def resolve(source: str, package: str = "mmpose") -> str:
    """The URL for a model's alias or name in the zoo. A URL, a path or an existing file is returned as it is."""
    if is_url(source) or os.path.isfile(source) or not re.fullmatch(r"[\w.+-]+", source) or source.endswith(_SUFFIXES):  # noqa: PTH113
        return source
    models = [model for model in reversed(zoo_models(package)) if model.config]  # as in MMPose, the first one wins
    urls = {name.casefold(): model.url for model in models for name in (model.name, *model.aliases)}
    if url := urls.get(source.casefold()):
        return url
    close = get_close_matches(source.casefold(), urls, 3)
    hint = f"; did you mean {' or '.join(close)}?" if close else ""
    raise MissingFileError(f"{source}: no such file, and no model of that name in {package}'s zoo{hint}")
