"""In mmengine 0.10.7 a variable that `--cfg-options` or a child config changes does not reach the places that used it.

A config that says `linked = dict(decoder="codec")` keeps every nested `decoder` the same object as its top-level
`codec`. Other configs are left alone.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import wrapt

from awapose_ext.errors import InputError


def _link(node: Any, key: str, value: Any) -> None:
    if isinstance(node, dict) and key in node:
        dict.__setitem__(node, key, value)  # ConfigDict's own assignment would store a copy
    children = dict.values(node) if isinstance(node, dict) else node if isinstance(node, list | tuple) else ()
    for child in children:
        if child is not value:
            _link(child, key, value)


def _relink(call: Callable[..., None], config: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    call(*args, **kwargs)
    root = config._cfg_dict
    for key, name in dict.get(root, "linked", {}).items():
        for setting in root.keys() - {"linked", name}:
            _link(root[setting], key, root[name])


def _merge(call: Callable[..., None], config: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    for option in args[0] if args else kwargs["options"]:
        for key, name in dict.get(config._cfg_dict, "linked", {}).items():
            if rest := option.partition(f".{key}.")[2]:
                raise InputError(f"{option} follows a top-level setting; set {name}.{rest} instead")
    _relink(call, config, args, kwargs)


def patch(module: ModuleType) -> None:
    wrapt.wrap_function_wrapper(module.Config, "__init__", _relink)
    wrapt.wrap_function_wrapper(module.Config, "merge_from_dict", _merge)
