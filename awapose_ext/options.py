"""The predictor's choices and defaults, where the command line can read them without importing torch."""

from enum import IntEnum
from pathlib import Path

from awapose_ext.tracking.selection import DETECTION_THRESHOLD, POSE_THRESHOLD

BACKENDS = ("auto", "reference")
"""The fastest path that this machine has, or plain float32 as in stock MMPose."""

__all__ = ["BACKENDS", "DETECTION_THRESHOLD", "POSE_THRESHOLD", "is_hub_detector"]


def is_hub_detector(source: str) -> bool:
    """One of the two names, or a folder with a copy of their model. A folder of photos may be called `animals` too."""
    return source in ("animals", "people") or Path(source).is_dir()


class Effort(IntEnum):
    """How much time a job repays for making its models faster."""

    NONE = 0
    BRIEF = 1
    FULL = 2
