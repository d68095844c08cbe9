"""The leaderboard's tracking scores: MOTA, IDF1 and OSPA2. Nothing here wraps at the seam, since nothing there does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from awapose_ext.formats.jrdb_boxes import BoxLabels
from awapose_ext.formats.jrdb_layout import View
from awapose_ext.formats.jrdb_poses import PoseLabels
from awapose_ext.geometry import boxes as flat
from awapose_ext.geometry.cylinder import iou
from awapose_ext.poses import NO_ID, Array, Poses, rows_by_image
from awapose_ext.scoring.comparison import Comparison, check_pairs
from awapose_ext.scoring.ospa import frame_ospa
from awapose_ext.scoring.pairs import all_pairs, find_pairs

MATCH = 0.5
"""The least similarity of a match."""
_WIDEST_POSE = 400
_CONTINUITY_BONUS = 1000


@dataclass(frozen=True)
class Tracking:
    """One view's counts of poses, and its OSPA2."""

    labels: int
    predictions: int
    matches: int
    switches: int
    identity_matches: int
    ospa2: float


def _pose_boxes(points: Array, view: View) -> Array:
    """The leaderboard's box: a pose that is too wide is taken to cross the seam, even in a camera's flat image."""
    found = flat.around(points)
    wide = found[:, 2] - found[:, 0] > _WIDEST_POSE
    left, right = found[wide, 0], found[wide, 2]
    found[wide, 0], found[wide, 2] = right, right + (view.width - (right - left))
    return found


def _on_ignore_boxes(view: View, labels: Poses, label_boxes: Array, predictions: Poses, boxes: BoxLabels) -> Array:
    """The rows of the predictions that are matched, one to one, to people who have a box and no pose."""
    by_frame = np.argsort(labels.image_ids, kind="stable")
    label_boxes = label_boxes[by_frame]
    posed, _ = find_pairs(
        boxes.image_ids, labels.image_ids[by_frame], lambda b, g: iou(boxes.boxes[b], label_boxes[g], None) > 0.3
    )
    ignored = np.delete(np.arange(len(boxes.boxes)), posed)
    ignored = ignored[np.argsort(boxes.image_ids[ignored], kind="stable")]
    frames, ignore_boxes = boxes.image_ids[ignored], boxes.boxes[ignored]
    predicted = _pose_boxes(predictions.keypoints, view)
    _, hit = find_pairs(predictions.image_ids, frames, lambda p, b: iou(predicted[p], ignore_boxes[b], None) > 0.8)
    box_rows, pose_rows = rows_by_image(frames), rows_by_image(predictions.image_ids)
    removed = [np.zeros(0, np.int64)]
    for frame in np.unique(frames[hit]):  # each frame's whole matrix, since its shape decides ties
        rows, columns = box_rows[frame], pose_rows[frame]
        overlap = iou(ignore_boxes[rows, None], predicted[None, columns], None)
        overlap[overlap <= 0.8] = 0
        i, j = linear_sum_assignment(overlap, maximize=True)
        removed.append(columns[j[overlap[i, j] > 0]])
    return np.concatenate(removed)


def _compare(view: View, labels: PoseLabels, predictions: Poses, boxes: BoxLabels | None) -> Comparison:
    """Drop the frames and predictions that tracking leaves out, and give the labels tracking's own areas."""
    frames = np.unique(labels.poses.image_ids)
    labels = labels.select((frames if boxes is None else np.intersect1d(frames, boxes.frames)).tolist())
    label_boxes = _pose_boxes(labels.poses.keypoints, view)
    if boxes is not None:
        removed = _on_ignore_boxes(view, labels.poses, label_boxes, predictions, boxes)
        predictions = predictions[np.delete(np.arange(len(predictions)), removed)]
    areas = flat.areas(label_boxes)
    return Comparison(view, replace(labels, areas=np.where(areas > 0, areas, 1)), predictions)


def _clear(comparison: Comparison, similarity: Array, label_tracks: Array, tracks: Array) -> tuple[int, int]:
    """CLEAR's matches and switches."""
    last = np.full(len(label_tracks), NO_ID)
    last_frame = np.full(len(label_tracks), -2)  # counted in frames that have predictions
    matches = switches = 0
    matrices = comparison.matrices(np.where(similarity >= MATCH, similarity, 0))
    for frame, (labels, predictions, matrix) in enumerate(matrices):
        people, ids = label_tracks[labels], tracks[predictions]
        previous = np.where(last_frame[people] == frame - 1, last[people], NO_ID)
        matrix[(previous[:, None] == ids) & (matrix > 0)] += _CONTINUITY_BONUS
        rows, columns = linear_sum_assignment(matrix, maximize=True)
        matched = matrix[rows, columns] > 0
        people, ids = people[rows[matched]], ids[columns[matched]]
        matches += len(people)
        switches += int(np.count_nonzero((last[people] != NO_ID) & (last[people] != ids)))
        last[people], last_frame[people] = ids, frame
    return matches, switches


def _best_total(gains: Array) -> float:
    """The largest one-to-one sum."""
    return float(gains[linear_sum_assignment(gains, maximize=True)].sum())


def track(view: View, labels: PoseLabels, predictions: Poses, boxes: BoxLabels | None) -> Tracking:
    """Score one view. Every pose has a track id that is unique in its frame."""
    comparison = _compare(view, labels, predictions, boxes)
    label_ids, label_tracks = np.unique(comparison.labels.track_ids, return_inverse=True)
    ids, tracks = np.unique(comparison.predictions.track_ids, return_inverse=True)
    m, n = len(label_ids), len(ids)
    check_pairs(m * n, view, "a labelled and a predicted track")
    similarity = comparison.measure(comparison.g, comparison.p, lambda joints, _: joints.mean(axis=1))
    matches, switches = _clear(comparison, similarity, label_tracks, tracks)

    def by_tracks(values: Array) -> Array:
        """(m, n) sums of the near pairs' values."""
        cells = label_tracks[comparison.g] * n + tracks[comparison.p]
        return np.bincount(cells, values, m * n).astype(np.float64, copy=False).reshape(m, n)

    identity_matches = round(_best_total(by_tracks(similarity >= MATCH)))

    # Two tracks' distance is 1, less their summed similarity over the number of frames where either exists.
    unskipped = comparison.prediction_counts[comparison.label_frames] > 0
    either = np.add.outer(np.bincount(label_tracks[unskipped], minlength=m), np.bincount(tracks, minlength=n))
    for g, p in all_pairs(comparison.label_frames, comparison.prediction_frames):
        np.subtract.at(either.reshape(-1), label_tracks[g] * n + tracks[p], 1)
    closeness = by_tracks(similarity)
    closeness /= either
    ospa2 = float(frame_ospa(np.array(_best_total(closeness)), m, n))
    return Tracking(len(label_tracks), len(tracks), matches, switches, identity_matches, ospa2)


def tracking_scores(views: Sequence[Tracking]) -> dict[str, float]:
    """MOTA and IDF1 from the views' summed counts, and the mean of their OSPA2."""
    labels, predictions = sum(view.labels for view in views), sum(view.predictions for view in views)
    false_positives = predictions - sum(view.matches for view in views)
    return {
        "MOTA": (sum(view.matches - view.switches for view in views) - false_positives) / max(labels, 1),
        "IDF1": 2 * sum(view.identity_matches for view in views) / max(labels + predictions, 1),
        "OSPA2": sum(view.ospa2 for view in views) / len(views),
    }
