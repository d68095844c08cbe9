"""mmpose 1.3.2 refines a UDP heatmap's peak by inverting its curvature, and fails on the whole batch if one is flat."""

from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

import numpy as np
import wrapt


def _refine(refine: Callable[..., Any], _instance: None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Such a peak stays on its cell. The stock function changes both arrays, hence the copies."""
    keypoints, heatmaps, *rest = args
    with suppress(np.linalg.LinAlgError):
        return refine(keypoints.copy(), heatmaps.copy(), *rest, **kwargs)
    for k in range(len(heatmaps)):
        with suppress(np.linalg.LinAlgError):
            keypoints[:, [k]] = refine(keypoints[:, [k]], heatmaps[[k]], *rest, **kwargs)
    return keypoints


def patch(module: ModuleType) -> None:
    wrapt.wrap_function_wrapper(module, "refine_keypoints_dark_udp", _refine)
