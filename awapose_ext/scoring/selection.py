"""Which of a detector's boxes get a pose, and which poses are kept. Prediction and `mim test` share these rules."""

import numpy as np

from awapose_ext.geometry import boxes, cylinder
from awapose_ext.poses import Array, Poses
from awapose_ext.scoring.oks import oks_nms
from awapose_ext.skeletons import Skeleton

DETECTION_THRESHOLD = 0.3
POSE_THRESHOLD = 0.2
BOX_NMS_IOU = 0.5
POSE_NMS_OKS = 0.9
_CONFIDENT = 0.2


def select_boxes(detections: Array, threshold: float, width: int | None) -> Array:
    """Threshold and suppress (N, 5) x1, y1, x2, y2 and score. The rest are wrapped, best first."""
    kept = detections[(detections[:, 4] >= threshold) & boxes.has_area(detections[:, :4])]
    kept = kept[cylinder.nms(kept[:, :4], kept[:, 4], BOX_NMS_IOU, width)]
    return np.column_stack([cylinder.wrap_boxes(kept[:, :4], width), kept[:, 4]])


def pose_scores(box_scores: Array, keypoint_scores: Array) -> Array:
    """(N,) the box's score times the mean confidence of the confident keypoints, as in MMPose's COCO metric."""
    confident = keypoint_scores > _CONFIDENT
    return box_scores * (keypoint_scores * confident).sum(axis=1) / np.maximum(confident.sum(axis=1), 1)


def select_poses(poses: Poses, skeleton: Skeleton, threshold: float, width: int | None) -> Poses:
    """Threshold and suppress one image's poses, best first."""
    poses = poses[poses.pose_scores >= threshold]
    return poses[oks_nms(poses, skeleton.oks_sigmas, POSE_NMS_OKS, width)]
