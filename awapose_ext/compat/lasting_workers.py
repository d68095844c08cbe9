"""mmengine 0.10.7 gives a dataloader's workers the same seeds whenever they start.

So they must be persistent, or every epoch draws the same augmentations. But a config that says so fails once
`num_workers` is set to 0. Then there are no workers to keep, and the setting is dropped.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import wrapt


def _build(build: Callable[..., Any], _instance: None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if args and isinstance(settings := args[0], dict) and not settings.get("num_workers"):
        args = ({key: value for key, value in settings.items() if key != "persistent_workers"}, *args[1:])
    return build(*args, **kwargs)


def patch(module: ModuleType) -> None:
    wrapt.wrap_function_wrapper(module.Runner, "build_dataloader", _build)
