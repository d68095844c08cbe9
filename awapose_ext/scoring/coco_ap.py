"""COCO's rules for matching poses at ten OKS thresholds, and its average precision."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from awapose_ext.geometry import boxes, cylinder
from awapose_ext.geometry.oks import joint_similarity
from awapose_ext.poses import Array

THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True, eq=False)
class Matches:
    """Predictions, matched at each of the T thresholds. Of equal scores, the earlier one ranks higher.

    Attributes:
        scores: (P,) the predictions' scores.
        hits: (P, T) matched to a label that counts.
        ignored: (P, T) matched to one that does not.
        counted: (G,) the labels that count: those with a visible joint that are not crowds.
        recalled: (G,) the labels matched at an OKS of 0.5.
    """

    scores: Array
    hits: Array
    ignored: Array
    counted: Array
    recalled: Array

    def select(self, predictions: Array | slice, labels: Array | slice) -> "Matches":
        own = (column[predictions] for column in (self.scores, self.hits, self.ignored))
        return Matches(next(own), next(own), next(own), self.counted[labels], self.recalled[labels])


def box_similarity(points: Array, box: Array, areas: Array, sigmas: ArrayLike, width: int | None = None) -> Array:
    """(N,) for a label with no visible joint, COCO measures to its box, grown by its own size on every side."""
    offsets = points - boxes.centres(box)[:, None]
    offsets[..., 0] = cylinder.shortest(offsets[..., 0], width)
    outside = np.maximum(np.abs(offsets) - 1.5 * boxes.sizes(box)[:, None], 0)
    return joint_similarity((outside**2).sum(axis=-1), areas, sigmas).mean(axis=1)


def match_pairs(g: Array, p: Array, oks: Array, frames: Array, scores: Array, counted: Array, crowd: Array) -> Matches:
    """Each prediction, best score first, takes the free label with the highest OKS, preferring those that count.

    `g`, `p` and `oks` are the pairs' label rows, prediction rows and similarities. `frames` has each label's.
    """
    close = oks >= THRESHOLDS[0]
    g, p, oks, frames = g[close], p[close], oks[close], frames[g[close]]
    order = np.lexsort((-g, -oks, ~counted[g], p, -scores[p], frames))  # of equal labels, COCO takes the last
    g, p, oks, frames = g[order], p[order], oks[order], frames[order]

    # Frames do not affect each other, so the nth pair of every frame is decided in one step.
    hits, placed = (np.zeros((len(scores), len(THRESHOLDS)), bool) for _ in range(2))
    taken = np.zeros((len(counted), len(THRESHOLDS)), bool)
    turns = np.arange(len(g)) - np.searchsorted(frames, frames)
    for pairs in np.split(np.argsort(turns, kind="stable"), np.cumsum(np.bincount(turns))[:-1]):
        label, prediction = g[pairs], p[pairs]
        free = ~taken[label] | crowd[label, None]
        joined = (oks[pairs, None] >= THRESHOLDS) & free & ~placed[prediction]
        taken[label] |= joined
        placed[prediction] |= joined
        hits[prediction] |= joined & counted[label, None]
    return Matches(scores, hits, placed & ~hits, counted, taken[:, 0] & counted)


def precision_envelope(hits: Array) -> tuple[Array, Array]:
    """From ranked true or false entries on the last axis: the running hits, and precision made non-increasing."""
    running = np.cumsum(hits, axis=-1)
    precision = running / np.arange(1, hits.shape[-1] + 1)
    return running, np.maximum.accumulate(precision[..., ::-1], axis=-1)[..., ::-1]


def average_precision(matches: Matches) -> Array:
    """(T,) from 0 to 1."""
    order, labels = np.argsort(-matches.scores, kind="stable"), max(int(matches.counted.sum()), 1)
    values = []
    for hits, ignored in zip(matches.hits[order].T, matches.ignored[order].T, strict=True):
        running, precision = precision_envelope(hits[~ignored])
        values.append(np.append(precision, 0)[np.searchsorted(running / labels, RECALLS)].mean())
    return np.array(values)
