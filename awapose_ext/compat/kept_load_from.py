"""The train scripts of mmpose 1.3.2 and mmdet 3.3.0 clear `load_from` for `--resume`, even with nothing to resume.

Each config remembers the value that it was read with, for `NearestMatchInitHook`.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import wrapt

_NAME = "_first_load_from"


def _remember(init: Callable[..., None], config: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    init(*args, **kwargs)
    vars(config)[_NAME] = dict.get(config._cfg_dict, "load_from")


def first_load_from(config: object) -> str | None:
    return vars(config).get(_NAME)


def patch(module: ModuleType) -> None:
    wrapt.wrap_function_wrapper(module.Config, "__init__", _remember)
