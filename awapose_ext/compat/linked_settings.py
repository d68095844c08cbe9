"""In mmengine 0.10.7 a variable that `--cfg-options` or a child config changes does not reach the places that used it.

A config that says `linked = ["data"]` keeps every nested `data` key the same object as its top-level `data`. Other
configs are left alone.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import wrapt

from awapose_ext.errors import InputError


def _link(node: Any, name: str, value: Any) -> None:
    if isinstance(node, dict) and name in node:
        dict.__setitem__(node, name, value)  # ConfigDict's own assignment would store a copy
    children = dict.values(node) if isinstance(node, dict) else node if isinstance(node, list | tuple) else ()
    for child in children:
        if child is not value:
            _link(child, name, value)


def _relink(call: Callable[..., None], config: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    call(*args, **kwargs)
    root = config._cfg_dict
    for name in dict.get(root, "linked", ()):
        _link(root, name, root[name])


def _merge(call: Callable[..., None], config: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    for key in args[0] if args else kwargs["options"]:
        for name in dict.get(config._cfg_dict, "linked", ()):
            if f".{name}." in key:
                raise InputError(f"{key} follows the top-level setting; set {name}.{key.split(f'.{name}.')[1]} instead")
    _relink(call, config, args, kwargs)


def mend(module: ModuleType) -> None:
    wrapt.wrap_function_wrapper(module.Config, "__init__", _relink)
    wrapt.wrap_function_wrapper(module.Config, "merge_from_dict", _merge)
