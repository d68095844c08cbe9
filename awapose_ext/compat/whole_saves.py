"""mmengine 0.10.7 writes a checkpoint in place, and rewrites it after a best score: a kill then destroys it."""

import os
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import wrapt

from awapose_ext.urls import is_url


def _save(save: Callable[..., None], _instance: None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    checkpoint, filename = args
    if is_url(filename):
        return save(*args, **kwargs)
    path = Path(filename)
    draft = path.with_name(f".{path.name}.partial")
    try:
        save(checkpoint, os.fspath(draft), **kwargs)
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, f"{error.strerror}; earlier checkpoints are kept", filename) from None
    finally:
        draft.unlink(missing_ok=True)


def patch(module: ModuleType) -> None:
    wrapt.wrap_function_wrapper(module, "save_checkpoint", _save)
