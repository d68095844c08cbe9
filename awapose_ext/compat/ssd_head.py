"""mmdet 3.3.0 cannot predict with SSD or SSDLite: it reads a `loss_cls` that their head never sets."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import wrapt


def _init(init: Callable[..., None], head: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    init(*args, **kwargs)
    if not hasattr(head, "loss_cls"):
        head.loss_cls = None


def patch(module: ModuleType) -> None:
    wrapt.wrap_function_wrapper(module.SSDHead, "__init__", _init)
