"""Scores for any skeleton: COCO's OKS-AP and AR, PCK, and the error in pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from awapose_ext.formats.labels import Labels
from awapose_ext.geometry import boxes
from awapose_ext.geometry.oks import joint_similarity, squared_distances
from awapose_ext.poses import Array, Poses
from awapose_ext.scoring import coco_ap
from awapose_ext.scoring.bootstrap import Draws, interval
from awapose_ext.scoring.matching import match
from awapose_ext.scoring.pairs import all_pairs

PCK = {"PCK@0.05": 0.05, "PCK@0.1": 0.1}
"""Shares of the label box's longer side."""
RANKED = ("OKS-AP", "OKS-AP50", "OKS-AP75", "OKS-AR")
BY_POINT = (*PCK, "OKS", "pixel-error", "RMSE")
IN_PIXELS = ("pixel-error", "RMSE")
MOST_PREDICTIONS = 20
"""COCO's limit for a photo and category."""


class _Row(NamedTuple):
    values: dict[str, float]
    bounds: dict[str, list[float] | None]


@dataclass(frozen=True, eq=False)
class Scoring:
    """Labels with boxes, and the predictions on their photos as `matching.on_labels` gives them.

    Attributes:
        with_crowd_points: The labels' poses with any points that a crowd has, which COCO's matching uses.
        areas: (G,) what each label's OKS is relative to, in square pixels.
        species: (G,) each label's.
        predicted_species: (P,) where the predictions name one. AP is then COCO's mean over the species.
        label_ids: Whether the predictions' ids are the labels'. None where that is not known.
    """

    labels: Labels
    with_crowd_points: Poses
    poses: Poses
    sigmas: Sequence[float]
    areas: Array
    species: Array
    predicted_species: Array | None = None
    label_ids: bool | None = None

    @cached_property
    def paired(self) -> tuple[Poses, dict[str, int]]:
        """As `matching.match` gives them. A crowd takes no prediction from an animal in it."""
        truth = self.labels.poses
        truth = truth.with_(boxes=np.where(truth.pose_scores[:, None] > 0, truth.boxes, np.nan))
        return match(truth, self.poses, self.label_ids, must_overlap=True)

    @cached_property
    def _point_sums(self) -> Array:
        """(G, K, 7) what adds up over points: labelled, predicted, and the numerators of `BY_POINT`."""
        truth = self.labels.poses
        squared = squared_distances(truth.keypoints, self.paired[0].keypoints, None)
        found = (truth.scores > 0) & np.isfinite(squared)
        distance, side = np.sqrt(squared := np.where(found, squared, 0)), boxes.sizes(truth.boxes).max(axis=1)[:, None]
        shares = [found & (distance < share * side) for share in PCK.values()]
        similarity = np.where(found, joint_similarity(squared, self.areas, self.sigmas), 0)
        return np.stack([truth.scores > 0, found, *shares, similarity, distance, squared], axis=-1)

    @cached_property
    def per_animal(self) -> dict[str, Array]:
        """(G,) for each of `BY_POINT`."""
        return dict(zip(BY_POINT, _point_scores(self._point_sums.sum(axis=1)), strict=True))

    @cached_property
    def _ranking(self) -> tuple[coco_ap.Matches, Array]:
        """And the rows of its predictions: by photo and then score, as COCO orders them, without those it drops."""
        truth, poses, named = self.labels.poses, self.poses, self.predicted_species
        keys = np.concatenate([truth.image_ids, poses.image_ids])
        keys = np.unique(keys, return_inverse=True)[1]
        if named is not None:
            kinds, kind = np.unique(np.concatenate([self.species, named]), return_inverse=True)
            keys = keys * len(kinds) + kind
        label_keys, keys = np.split(keys, [len(truth)])
        rows = np.flatnonzero((poses.scores > 0).any(axis=1))
        rows = rows[np.lexsort((-poses.pose_scores[rows], keys[rows]))]
        rows = rows[np.arange(len(rows)) - np.searchsorted(keys[rows], keys[rows]) < MOST_PREDICTIONS]
        pairs = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))]
        for g, p in all_pairs(label_keys, keys[rows]):
            oks = self._oks(g, poses.keypoints[rows[p]])
            pairs.append((g[close := oks >= coco_ap.THRESHOLDS[0]], p[close], oks[close]))
        g, p, oks = map(np.concatenate, zip(*pairs, strict=True))
        crowd = truth.pose_scores == 0
        return coco_ap.match_pairs(
            g, p, oks, label_keys, poses.pose_scores[rows], self.labels.posed & ~crowd, crowd
        ), rows

    def _oks(self, g: Array, points: Array) -> Array:
        truth, areas = self.with_crowd_points, self.areas[g]
        labelled = truth.scores[g] > 0
        similarity = joint_similarity(squared_distances(truth.keypoints[g], points, None), areas, self.sigmas)
        oks = np.nansum(similarity * labelled, axis=1) / np.maximum(labelled.sum(axis=1), 1)
        blind = ~labelled.any(axis=1)
        oks[blind] = coco_ap.box_similarity(points[blind], truth.boxes[g[blind]], areas[blind], self.sigmas)
        return oks

    @cached_property
    def _ranked_species(self) -> Array:
        rows = self._ranking[1]
        if self.predicted_species is not None:
            return self.predicted_species[rows]
        return np.array([self.labels.photos[i].species for i in self.poses.image_ids[rows].tolist()], str)

    def _ranked(self, species: str | None, draws: Draws | None) -> Array:
        """(4, 1 + draws) `RANKED` for one species or all together: the exact figures, and then each row of draws."""
        (matches, rows), truth = self._ranking, self.labels.poses
        g, p = (slice(None),) * 2 if species is None else (self.species == species, self._ranked_species == species)
        matches = matches.select(p, g)
        values = np.stack([coco_ap.average_precision(matches), matches.hits.sum(axis=0) / matches.counted.sum()])[
            :, None
        ]
        if draws:
            drawn = draws.precision_and_recall(matches, truth.image_ids[g], self.poses.image_ids[rows][p])
            values = np.concatenate([values, drawn], axis=1)
        precision, recall = values
        return np.stack([precision.mean(axis=-1), precision[:, 0], precision[:, 5], recall.mean(axis=-1)])

    def _row(self, sums: Array, g: Array | slice, draws: Draws | None, ranked: Array | None = None) -> _Row:
        """From (G, 7) sums, for those labels."""
        totals = sums[g].sum(axis=0)[None]
        if draws:
            totals = np.vstack([totals, draws.totals(self.labels.poses.image_ids[g], sums[g])[:, 0]])
        series = dict(zip(RANKED, () if ranked is None else ranked, strict=False))
        series |= dict(zip(BY_POINT, _point_scores(totals), strict=True))
        bounds = {
            key: interval(own[0], own[1:], np.inf if key in IN_PIXELS else 1) for key, own in series.items() if draws
        }
        return _Row({**{key: float(own[0]) for key, own in series.items()}, "points": int(totals[0, 0])}, bounds)

    def tables(self, *, intervals: bool = True) -> dict[str, Any]:
        """`overall`, `keypoints[name]` and `species[name]`, and `intervals` of the same shape. NaN is no figure."""
        sums, everyone = self._point_sums, slice(None)
        draws = Draws(np.array(list(self.labels.photos))) if intervals else None
        ranked = {kind: self._ranked(kind, draws) for kind in np.unique(self.species[self.labels.posed]).tolist()}
        if self.predicted_species is None:
            together = self._ranked(None, draws)
        else:
            together = np.ma.masked_invalid(list(ranked.values())).mean(axis=0).filled(np.nan)
        overall = self._row(by_animal := sums.sum(axis=1), everyone, draws, together)
        parts = {
            "keypoints": {
                name: self._row(sums[:, k], everyone, draws) for name, k in self.labels.skeleton.index.items()
            },
            "species": {kind: self._row(by_animal, self.species == kind, draws, own) for kind, own in ranked.items()},
        }
        values = {title: {name: row.values for name, row in rows.items()} for title, rows in parts.items()}
        bounds = {title: {name: row.bounds for name, row in rows.items()} for title, rows in parts.items()}
        return {"overall": overall.values, **values, "intervals": {"overall": overall.bounds, **bounds}}


def _point_scores(sums: Array) -> Array:
    """From (..., 7) sums to (5, ...). A point without a prediction is wrong, and has no distance."""
    labelled, found, *shares, distance, squared = np.moveaxis(sums, -1, 0)
    with np.errstate(invalid="ignore"):
        return np.stack([*(share / labelled for share in shares), distance / found, np.sqrt(squared / found)])
