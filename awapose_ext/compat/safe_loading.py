"""Checkpoints under torch 2.6 and later, with mmengine 0.10.7.

- mmengine's own checkpoints fail under `weights_only`: they hold `HistoryBuffer`, NumPy values and `getattr`.
  Narrow stand-ins are allowed under those names, since the real `getattr` and `numpy.ndarray` give a file full control.
- A checkpoint from a URL is unpickled without `weights_only`.
- `Runner.resume` runs `meta['config']` as Python.
"""

import os
import pickle
import re
from collections import Counter
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch
import wrapt
from mmengine.config import ConfigDict
from mmengine.logging import HistoryBuffer

from awapose_ext.compat.downloads import fetch, own_copy
from awapose_ext.errors import InputError, MissingFileError
from awapose_ext.limits import MAX_CHECKPOINT_BYTES

_PLAIN_KINDS = "biufUS"


def _method(owner: object, name: str) -> object:
    """How pickle spells a method. Checkpoints hold `HistoryBuffer`'s statistics and a one-cycle schedule's curve."""
    if owner is HistoryBuffer and name in ("min", "max", "mean", "current"):
        return getattr(owner, name)
    if owner is _one_cycle and name in ("_annealing_cos", "_annealing_linear"):
        return getattr(import_module("mmengine.optim").OneCycleParamScheduler, name)
    raise pickle.UnpicklingError(f"Unsupported global: getattr of {name!r}")


def _one_cycle() -> None:
    """Stands for the scheduler's class, which a checkpoint may name but not build."""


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


@cache
def _allow_mmengine_values() -> None:
    filled_by_pickle: set[type] = {np.ndarray, *(type(np.dtype(code)) for code in "?bBhHiIlLqQefdUS")}
    torch.serialization.add_safe_globals(
        [
            *(HistoryBuffer, ConfigDict, Counter),
            *((_method, f"{module}.getattr") for module in ("builtins", "__builtin__")),
            *((_no_bytes, f"{module}.bytes") for module in ("builtins", "__builtin__")),
            (_one_cycle, "mmengine.optim.scheduler.param_scheduler.OneCycleParamScheduler"),
            (_dtype, "numpy.dtype"),
            (_blank_array, "numpy.ndarray"),
            *((_blank_array, f"numpy.{core}.multiarray._reconstruct") for core in ("core", "_core")),
            *((_scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")),
            # A name with a line break is one that no pickle can spell, so these types can be filled but not called.
            *((kind, f"\n{kind.__name__}") for kind in filled_by_pickle),
        ]
    )


def load(source: str | Path, map_location: Any = "cpu") -> Any:
    """Read a checkpoint from a path or a URL, without running anything in it."""
    _allow_mmengine_values()
    path = fetch(source)
    if not path.is_file():
        raise MissingFileError(f"{source}: no such checkpoint file")
    if (size := path.stat().st_size) > MAX_CHECKPOINT_BYTES:
        raise InputError(f"{source}: is {size:,} bytes; the limit is {MAX_CHECKPOINT_BYTES:,}")
    try:
        checkpoint = torch.load(os.fspath(path), map_location=map_location, weights_only=True)
    except (InputError, PermissionError):
        raise
    except Exception as error:  # the unpickler raises whatever a damaged file leads it to
        if path == own_copy(str(source)):
            path.unlink()  # or a cut-off download would be found in the cache for ever
        if found := re.search(r"GLOBAL (\S+)|Unsupported global: (.+)", str(error)):
            what = found[1] or found[2]
            raise InputError(f"{source}: holds {what[:80]}, which is not plain data; it was not loaded") from None
        raise InputError(f"{source}: is not a PyTorch checkpoint, or is damaged or cut short") from None
    return checkpoint


def _without_config(call: Callable[..., Any], _runner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    checkpoint = call(*args, **kwargs)
    if isinstance(meta := checkpoint.get("meta"), dict):
        meta.pop("config", None)
    return checkpoint


def patch_runner(module: ModuleType) -> None:
    wrapt.wrap_function_wrapper(module.Runner, "load_checkpoint", _without_config)


def patch(module: ModuleType) -> None:
    _allow_mmengine_values()

    def load_safely(filename: str, map_location: Any = None) -> Any:
        return load(filename, map_location)

    load_safely.__name__ = "load_from_safe"  # mmengine's log calls the loader by what follows `load_from_`
    module.CheckpointLoader.register_scheme(["", "http://", "https://"], load_safely, force=True)
    module.load_from_http = load_safely  # type: ignore[attr-defined]  # torchvision:// and the like end here
