"""The predictor's choices and defaults, where the command line can read them without importing torch."""

from awapose_ext.tracking.selection import DETECTION_THRESHOLD, POSE_THRESHOLD

BACKENDS = ("auto", "reference")
"""The fastest path that this machine has, or plain float32 as in stock MMPose."""

__all__ = ["BACKENDS", "DETECTION_THRESHOLD", "POSE_THRESHOLD"]
