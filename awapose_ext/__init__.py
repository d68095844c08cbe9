"""AwA-Pose and JRDB-Pose for MMPose and MMDetection."""

__version__ = "0.1.0"
