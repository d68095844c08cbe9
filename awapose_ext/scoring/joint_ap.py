"""The leaderboard's AP. It is per joint, reads no score, and depends on the order of the file: see docs/scores.md."""

from collections import defaultdict
from itertools import chain

import numpy as np

from awapose_ext.formats.jrdb_boxes import BoxLabels
from awapose_ext.formats.jrdb_submission import person_boxes
from awapose_ext.geometry import cylinder
from awapose_ext.poses import NO_ID, Array
from awapose_ext.scoring.coco_ap import precision_envelope
from awapose_ext.scoring.comparison import Comparison
from awapose_ext.scoring.pairs import find_pairs


def _wishes(comparison: Comparison) -> dict[int, list[int]]:
    """For each label, the predictions whose best label it is, with the most correct joints first."""
    some = comparison.correct > 0
    g, p, correct = comparison.g[some], comparison.p[some], comparison.correct[some]
    order = np.lexsort((g, -correct, p))
    best = order[np.unique(p[order], return_index=True)[1]]
    best = best[np.lexsort((p[best], -correct[best]))]
    wishes = defaultdict(list)
    for label, prediction in zip(g[best].tolist(), p[best].tolist(), strict=True):
        wishes[label].append(prediction)
    return wishes


def _match(comparison: Comparison) -> tuple[Array, Array]:
    """The rows of each frame's first min(G, P) labels, and of the predictions that they take in turn."""
    wishes = _wishes(comparison)
    taken: dict[int, int] = {}
    g, p = comparison.label_starts.tolist(), comparison.prediction_starts.tolist()
    for f, count in enumerate(np.minimum(comparison.label_counts, comparison.prediction_counts).tolist()):
        in_file_order = iter(range(p[f], p[f + 1]))  # what it passes over is taken, so it never has to go back
        for label in range(g[f], g[f] + count):
            for prediction in chain(wishes.get(label, ()), in_file_order):
                if prediction not in taken:
                    taken[prediction] = label
                    break
    return np.array(list(taken.values()), np.int64), np.array(list(taken), np.int64)


def _wrong_extras(comparison: Comparison, boxes: BoxLabels | None) -> Array:
    """The frame of each prediction at positions G and up that is not on a person who has only a box."""
    frames = comparison.prediction_frames
    position = np.arange(len(frames)) - comparison.prediction_starts[frames]
    extras = np.flatnonzero(position >= comparison.label_counts[frames])
    if boxes is None:
        return frames[extras]
    rows, box_frames = comparison.arrange(boxes.image_ids)
    predicted = person_boxes(comparison.predictions[extras], comparison.view.cylinder)
    i, j = find_pairs(
        frames[extras], box_frames, lambda i, j: cylinder.iou(predicted[i], boxes.boxes[rows[j]], None) > 0.5
    )
    numbers, tracks = boxes.numbers[rows[j]], comparison.labels.track_ids
    posed, _ = find_pairs(
        box_frames[j], comparison.label_frames, lambda n, g: (numbers[n] == tracks[g]) & (tracks[g] != NO_ID)
    )
    return frames[np.delete(extras, np.delete(i, posed))]


def joint_ap(comparison: Comparison, boxes: BoxLabels | None) -> Array:
    """(17,) one view's AP for each joint, in percent."""
    g, p = _match(comparison)
    matched = comparison.measure(g, p, lambda similarity, _: similarity > 0.5)
    extras = _wrong_extras(comparison, boxes)
    entries = np.concatenate([matched, np.zeros((len(extras), matched.shape[1]), bool)])
    recorded = np.argsort(np.concatenate([comparison.label_frames[g], extras]), kind="stable")
    hits = np.ascontiguousarray(entries[recorded[::-1]].T)
    _, precision = precision_envelope(hits)
    return 100 * (precision * hits).sum(axis=1) / max(len(comparison.labels), 1)
