"""mmengine 0.10.7 notes a run's last checkpoint by its absolute path.

So a moved run cannot be resumed, and a copied one resumes from the original.
"""

from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import wrapt


def _find(find: Callable[[str], str | None], _instance: None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    (work_dir,) = (*args, *kwargs.values())
    noted = find(work_dir)
    return str(own) if noted and (own := Path(work_dir, Path(noted).name)).is_file() else noted


def patch(module: ModuleType) -> None:
    wrapt.wrap_function_wrapper(module, "find_latest_checkpoint", _find)
