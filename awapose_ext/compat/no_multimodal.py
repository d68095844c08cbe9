"""mmpretrain 1.2.0, which ViTPose needs, fails to import beside transformers 5, and then so does `mmdet.models`.

Only its image and text models use transformers, so those are left out, as they are where it is not installed.
"""

from importlib.metadata import version
from types import ModuleType


def patch(module: ModuleType) -> None:
    if module.WITH_MULTIMODAL and int(version("transformers").partition(".")[0]) >= 5:
        module.WITH_MULTIMODAL = False  # type: ignore[attr-defined]
