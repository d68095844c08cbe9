"""The model index that is installed with MMPose and with MMDetection: each published checkpoint and its config."""

from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import yaml

from awapose_ext.compat.zoo_configs import config_file


@dataclass(frozen=True)
class ZooModel:
    """`config` is None where the package lacks the file."""

    name: str
    url: str
    config: Path | None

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
    return tuple(dict.fromkeys(ZooModel(m["Name"], m["Weights"], config_file(root, m["Config"])) for m in listed))
