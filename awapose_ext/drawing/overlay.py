"""Poses drawn over their image."""

from collections.abc import Mapping
from itertools import pairwise

import cv2
import numpy as np

from awapose_ext.drawing.strokes import disc, line, tag
from awapose_ext.geometry import boxes, cylinder
from awapose_ext.poses import NO_ID, Array, Poses
from awapose_ext.skeletons import Skeleton
from awapose_ext.skeletons.skeleton import Colour

_OUTLINE: Colour = (20, 22, 28)
_WHITE: Colour = (255, 255, 255)
# Light enough for dark text, and unlike the keypoints' colours, which mean left and right.
_TRACK_COLOURS: tuple[Colour, ...] = (
    *((255, 105, 180), (250, 235, 70), (170, 140, 255), (130, 235, 90)),
    *((255, 95, 80), (100, 240, 235), (245, 245, 245), (205, 160, 120)),
)


def track_colour(track: int) -> Colour:
    return _TRACK_COLOURS[track % len(_TRACK_COLOURS)]


def draw_poses(
    rgb: Array,
    poses: Poses,
    skeleton: Skeleton,
    *,
    width: float | None = None,
    threshold: float = 0.3,
    tags: bool = True,
    trails: Mapping[int, Array] = {},
) -> Array:
    """A copy of an (H, W, 3) uint8 RGB image with the poses drawn on it, the best on top.

    Left is blue and right is orange, and a tracked animal's limbs have its own colour. A keypoint's dot, and its limbs,
    thin out as its confidence falls.

    Args:
        width: The image's width if it is a panorama. A pose across the seam is then drawn whole on both edges.
        threshold: Keypoints that score less are left out, with their limbs. Labels' visibility flags work as scores.
        tags: Whether to write each track id, or else its score, beside a pose. A score of 1, as in labels, is left out.
        trails: By track id, the (T, 2) places that it has just come through.
    """
    canvas = np.array(rgb, np.uint8, order="C")
    poses = poses[np.argsort(poses.pose_scores, kind="stable")]
    reach = 4 * max(canvas.shape)  # OpenCV's fixed-point coordinates overflow on points far outside the image
    shown = (poses.scores >= threshold) & (np.abs(poses.keypoints) < reach).all(axis=-1)
    captions = []
    for i in np.flatnonzero(shown.any(axis=1)):
        points = np.where(shown[i, :, None], poses.keypoints[i], poses.keypoints[i, shown[i].argmax()])
        points = cylinder.unwrap_points(cylinder.wrap_points(points, width), width)
        box = boxes.around(points)
        extent, track = float(np.hypot(*boxes.sizes(box))), int(poses.track_ids[i])
        # Large enough to see when the frame is fitted to a screen, unless that would bury the animal.
        stroke = min(max(extent / 70, min(max(canvas.shape) / 500, extent / 25), 1.2), max(canvas.shape) / 100 + 1.2)
        colour = None if track == NO_ID else track_colour(track)
        for n, (a, b) in enumerate(steps := list(pairwise(trails.get(track, ()))), 1):
            if colour and abs(a[0] - b[0]) < canvas.shape[1] / 2 and max(*abs(a), *abs(b)) < reach:
                line(canvas, a, b, stroke * (0.3 + 0.7 * n / len(steps)), colour)
        confidence = np.where(shown[i], poses.scores[i].clip(0, 1), np.nan)
        for turn in (0,) if width is None else (-width, 0, width):
            if box[2] + turn > -3 * stroke and box[0] + turn < canvas.shape[1] + 3 * stroke:
                _draw_pose(canvas, points + np.array([turn, 0]), confidence, skeleton, stroke, colour)
        x = float(boxes.centres(box)[0])
        height = max(8, min(4.5 * stroke, extent / 4, max(canvas.shape) / 70))
        above = box[1] - 2 * stroke
        foot = above if above > 2 * height else box[3] + 2 * stroke + 1.7 * height  # never on the animal
        text = f"#{track}" if colour else "" if poses.pose_scores[i] == 1 else f"{poses.pose_scores[i]:.2f}"
        captions.append((text, (x if width is None else x % width, foot), height, colour))
    for text, place, height, colour in captions if tags else ():
        if text:
            tag(canvas, text, place, height, _OUTLINE if colour else _WHITE, colour or _OUTLINE)
    return canvas


def _draw_pose(
    canvas: Array, points: Array, confidence: Array, skeleton: Skeleton, stroke: float, own: Colour | None
) -> None:
    """Draw (K, 2) points with (K,) confidences from 0 to 1, NaN for those to leave out."""
    xy, weights = points.tolist(), 0.45 + 0.55 * confidence
    limbs = [
        (xy[a], xy[b], stroke * weight, own or colour)
        for (a, b), colour in zip(skeleton.edge_indices, skeleton.edge_colours, strict=True)
        if (weight := np.minimum(weights[a], weights[b])) > 0
    ]
    rim = max(0.7, stroke / 4)
    for start, end, thickness, _ in limbs:
        line(canvas, start, end, thickness + 2 * rim, _OUTLINE)
    for start, end, thickness, colour in limbs:
        line(canvas, start, end, thickness, colour)
    for k in np.flatnonzero(weights > 0):
        radius = 1.1 * stroke * weights[k]
        disc(canvas, xy[k], radius + rim, own or _WHITE)
        disc(canvas, xy[k], radius, skeleton.colours[k])


def draw_crop(
    rgb: Array,
    poses: Poses,
    skeleton: Skeleton,
    box: Array,
    size: tuple[int, int] = (320, 240),
    *,
    width: float | None = None,
    threshold: float = 0.3,
) -> Array:
    """An x1, y1, x2, y2 box and its surroundings, scaled to `size` (width, height), with the poses drawn sharply on it.

    On a panorama of the given `width`, the crop goes on round the seam.
    """
    scale = float(np.min(np.array(size) / np.maximum(1.2 * boxes.sizes(box), 8)))
    centre = boxes.centres(box)
    offset = poses.keypoints - centre
    offset[..., 0] = cylinder.shortest(offset[..., 0], width)
    if width is not None:
        start = int(centre[0] - width / 2)
        rgb, centre = cylinder.columns(rgb, start, start + int(width)), centre - np.array([start, 0])
    shrink = min(scale, 1.0)  # warpAffine does not filter, so a large photo is reduced first
    reduced = cv2.resize(rgb, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA) if shrink < 1 else rgb
    middle = (np.array(size) - 1) / 2
    matrix = np.column_stack([np.eye(2) * scale / shrink, middle - ((centre + 0.5) * shrink - 0.5) * scale / shrink])
    crop = cv2.warpAffine(reduced, matrix, size, flags=cv2.INTER_LINEAR, borderValue=_OUTLINE)
    return draw_poses(crop, poses.with_(keypoints=offset * scale + middle), skeleton, threshold=threshold, tags=False)
