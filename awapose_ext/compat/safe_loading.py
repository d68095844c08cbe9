"""Checkpoints under torch 2.6 and later, with mmengine 0.10.7.

- mmengine's own checkpoints fail under `weights_only`: they hold `HistoryBuffer`, NumPy values and `getattr`.
  Narrow stand-ins are allowed under those names, since the real `getattr` and `numpy.ndarray` give a file full control.
- A checkpoint from a URL is unpickled without `weights_only`, and a failed download does not say what to do.
- `Runner.resume` runs `meta['config']` as Python.
"""

import os
import pickle
import re
import sys
from collections import Counter
from hashlib import sha256
from http.client import HTTPException
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import urlparse

import numpy as np
import torch
from filelock import FileLock
from mmengine.config import ConfigDict
from mmengine.logging import HistoryBuffer

from awapose_ext.errors import InputError
from awapose_ext.limits import MAX_CHECKPOINT_BYTES

OLD_CONFIG_KEY = "config_0x"
"""Where the loader moves the config text of a 0.x checkpoint, out of `Runner.resume`'s sight."""
_PLAIN_KINDS = "biufUS"


def _statistic(owner: object, name: str) -> object:
    if owner is not HistoryBuffer or name not in ("min", "max", "mean", "current"):
        raise pickle.UnpicklingError(f"Unsupported global: getattr of {name!r}")
    return getattr(HistoryBuffer, name)


def _no_bytes() -> bytes:
    """How pickle spells an empty array's content."""
    return b""


def _dtype(code: str, *_: object) -> np.dtype[Any]:
    dtype = np.dtype(code)
    if dtype.kind not in _PLAIN_KINDS:
        raise pickle.UnpicklingError(f"Unsupported global: NumPy type {code!r}")
    return np.dtype(dtype.str, copy=True)  # a copy, because pickle goes on to set its state


def _blank_array(*_: object) -> np.ndarray[Any, Any]:
    return np.empty(0)


def _scalar(dtype: np.dtype[Any], data: bytes) -> object:
    return np.frombuffer(data, _dtype(dtype.str))[0]


def _allow_mmengine_values() -> None:
    filled_by_pickle: set[type] = {np.ndarray, *(type(np.dtype(code)) for code in "?bBhHiIlLqQefdUS")}
    torch.serialization.add_safe_globals(
        [
            *(HistoryBuffer, ConfigDict, Counter),
            *((_statistic, f"{module}.getattr") for module in ("builtins", "__builtin__")),
            *((_no_bytes, f"{module}.bytes") for module in ("builtins", "__builtin__")),
            (_dtype, "numpy.dtype"),
            (_blank_array, "numpy.ndarray"),
            *((_blank_array, f"numpy.{core}.multiarray._reconstruct") for core in ("core", "_core")),
            *((_scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")),
            # A name with a line break is one that no pickle can spell, so these types can be filled but not called.
            *((kind, f"\n{kind.__name__}") for kind in filled_by_pickle),
        ]
    )


def is_url(source: object) -> bool:
    return str(source).startswith(("http://", "https://"))


def fetch(source: str | Path) -> Path:
    """The local file for a path or a URL. A URL is downloaded once, into torch's cache."""
    if not is_url(source):
        return Path(source).expanduser()
    url = str(source)
    # One folder a URL: torch's own cache goes by file name alone, and would confuse two `best.pth`.
    folder = Path(torch.hub.get_dir(), "checkpoints", sha256(url.encode()).hexdigest()[:16])
    path = folder / (Path(urlparse(url).path).name or "checkpoint.pth")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if not path.exists():
            try:
                torch.hub.download_url_to_file(url, str(path), progress=sys.stderr.isatty())
            except (OSError, HTTPException) as error:
                raise InputError(
                    f"{url}: the download failed ({error}). Get the file another way and give its path in place of the "
                    "URL. In training that is `--cfg-options init.checkpoint=FILE` for a pose model, or "
                    "`model.backbone.init_cfg.checkpoint=FILE` for ImageNet weights."
                ) from None
    return path


def load(source: str | Path, map_location: Any = "cpu") -> Any:
    """Read a checkpoint from a path or a URL, without running anything in it."""
    path = fetch(source)
    if not path.is_file():
        raise InputError(f"{source}: no such checkpoint file")
    if (size := path.stat().st_size) > MAX_CHECKPOINT_BYTES:
        raise InputError(f"{source}: is {size:,} bytes; the limit is {MAX_CHECKPOINT_BYTES:,}")
    try:
        checkpoint = torch.load(os.fspath(path), map_location=map_location, weights_only=True)
    except (InputError, PermissionError):
        raise
    except Exception as error:  # the unpickler raises whatever a damaged file leads it to
        if is_url(source):
            path.unlink()  # or a cut-off download would be found in the cache for ever
        if found := re.search(r"GLOBAL (\S+)|Unsupported global: (.+)", str(error)):
            what = found[1] or found[2]
            raise InputError(f"{source}: holds {what[:80]}, which is not plain data; it was not loaded") from None
        raise InputError(f"{source}: is not a PyTorch checkpoint, or is damaged or cut short") from None
    if isinstance(checkpoint, dict) and isinstance(meta := checkpoint.get("meta"), dict) and "config" in meta:
        meta[OLD_CONFIG_KEY] = meta.pop("config")
    return checkpoint


def patch(module: ModuleType) -> None:
    _allow_mmengine_values()

    def load_safely(filename: str, map_location: Any = None) -> Any:
        return load(filename, map_location)

    load_safely.__name__ = "load_from_safe"  # mmengine's log calls the loader by what follows `load_from_`
    module.CheckpointLoader.register_scheme(["", "http://", "https://"], load_safely, force=True)
    module.load_from_http = load_safely  # type: ignore[attr-defined]  # torchvision:// and the like end here
