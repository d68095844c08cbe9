"""Which of a detector's boxes get a pose, and which poses are kept. Prediction and `mim test` share these rules."""

import numpy as np
from numpy.typing import ArrayLike

from awapose_ext.geometry import boxes, cylinder
from awapose_ext.geometry.oks import oks, pose_areas
from awapose_ext.poses import Array, Poses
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


def oks_nms(poses: Poses, sigmas: ArrayLike, threshold: float, width: float | None) -> Array:
    """The indices of one image's poses that are kept, best first.

    A pair's area is the mean of its two boxes', as in MMPose. A pose without a box has the one around its joints.
    """
    points, areas = poses.keypoints, boxes.areas(poses.boxes)
    areas = np.where(np.isnan(areas), pose_areas(points, width), areas)
    similarity = np.zeros((len(poses), len(poses)))
    for i in range(len(poses)):  # row by row: all at once would take N x N x K numbers
        similarity[i] = oks(points[i], points, (areas[i] + areas) / 2, sigmas, width)
    return cylinder.suppress(similarity, poses.pose_scores, threshold)


def select_poses(poses: Poses, skeleton: Skeleton, threshold: float, width: int | None) -> Poses:
    """Threshold and suppress one image's poses, best first."""
    poses = poses[poses.pose_scores >= threshold]
    return poses[oks_nms(poses, skeleton.oks_sigmas, POSE_NMS_OKS, width)]
