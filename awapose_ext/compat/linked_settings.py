"""In mmengine 0.10.7 a variable that `--cfg-options` or a child config changes does not reach the places that used it.

Our configs say `linked = dict(data="data", decoder="codec", ...)`, and then a nested `decoder` follows the top-level
`codec`. It follows if it is empty, None, or equal to that setting in the file where it is written. Any other value was
set on purpose and wins: whole if it has a `type`, and otherwise key by key. Other configs are left alone.
"""

from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import wrapt

_MERGED = "_merged_with_links"
_FILLED = "_filled_links"


def _links(*roots: Any) -> dict[str, str]:
    """Anyone may have a key called `linked`. Ours always links `data`."""
    links: dict[str, str] = {}
    for root in roots:
        if isinstance(root, dict) and isinstance(linked := dict.get(root, "linked"), dict):
            links |= linked
    return links if links.get("data") == "data" else {}


def _uses(root: dict[str, Any], links: dict[str, str]) -> Iterator[tuple[dict[str, Any], str]]:
    """Each nested dict that has a linked key, and that key."""

    def walk(node: Any) -> Iterator[tuple[dict[str, Any], str]]:
        if isinstance(node, list | tuple):
            for child in node:
                yield from walk(child)
        elif isinstance(node, dict):
            for key, child in list(dict.items(node)):
                yield from [(node, key)] if key in links else walk(child)

    return walk([value for name, value in dict.items(root) if name not in ("linked", *links.values())])


def _empty_links(root: dict[str, Any], links: dict[str, str]) -> None:
    for holder, key in _uses(root, links):
        if holder[key] is None or holder[key] == dict.get(root, links[key]):
            holder[key] = {}


def _fill(config: Any) -> None:
    """Give each use its value, and remember what it said itself."""
    root = config._cfg_dict
    links, filled = _links(root), []
    for holder, key in _uses(root, links):
        own, top = {} if holder[key] is None else holder[key], dict.get(root, links[key])
        if top is None or not isinstance(own, dict) or "type" in own:
            continue
        value = type(root)({**top, **own}) if own else top
        dict.__setitem__(holder, key, value)  # ConfigDict's own assignment would store a copy
        filled.append((value, own))
    vars(config)[_FILLED] = filled


def _merge_file(merge: Callable[..., Any], _instance: None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """One file's settings onto those of its bases."""
    if len(args) != 2 or kwargs or not (links := _links(args[1], args[0])):
        return merge(*args, **kwargs)
    for root in args:
        _empty_links(root, links)
    merged = merge(*args)
    merged[_MERGED] = True
    return merged


def _load(init: Callable[..., None], config: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    init(*args, **kwargs)
    if not (links := _links(config._cfg_dict)):
        return
    if config._cfg_dict.pop(_MERGED, False):
        return _fill(config)
    if "env_variables" in kwargs:  # `fromfile` had read the file before its `custom_imports` brought these patches
        init(config._file2dict(config.filename)[0], **kwargs)
        config._cfg_dict.pop(_MERGED, None)
    else:
        _empty_links(config._cfg_dict, links)
    _fill(config)


def _merge_options(merge: Callable[..., None], config: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if not (links := _links(config._cfg_dict)):
        return merge(*args, **kwargs)
    for holder, key in _uses(config._cfg_dict, links):
        for value, own in vars(config).get(_FILLED, ()):
            if holder[key] is value:
                holder[key] = dict(own)
    merge(*args, **kwargs)
    _fill(config)


def patch(module: ModuleType) -> None:
    wrapt.wrap_function_wrapper(module.Config, "_merge_a_into_b", _merge_file)
    wrapt.wrap_function_wrapper(module.Config, "__init__", _load)
    wrapt.wrap_function_wrapper(module.Config, "merge_from_dict", _merge_options)
