"""`scoring.keypoints` for a label file: its sigmas, areas and species, and what a reader of the scores must know."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from awapose_ext.errors import InputError, naming, some
from awapose_ext.formats.coco import parse_labels
from awapose_ext.formats.coco_schema import read_content
from awapose_ext.formats.poses_file import Predictions
from awapose_ext.formats.published_sigmas import published_sigmas
from awapose_ext.formats.skeleton_file import edited_skeleton, fit_skeleton, load_skeleton
from awapose_ext.geometry import boxes
from awapose_ext.scoring.bootstrap import DRAWS, LEVEL
from awapose_ext.scoring.keypoints import Scoring
from awapose_ext.scoring.matching import MATCHING, on_labels, trained_on_warning, with_unused
from awapose_ext.skeletons import Skeleton
from awapose_ext.skeletons.skeleton import DEFAULT_SIGMA

_AREA_OF_BOX = 0.53
"""What xtcocotools takes for a label without an `area`."""


@dataclass(frozen=True, eq=False)
class KeypointEvaluation:
    """`sigmas` says where they are from, and `notes` what else bears on the scores."""

    scoring: Scoring
    sigmas: str
    predictions: int
    trained_on: list[str]
    notes: list[str]

    def summary(self) -> dict[str, Any]:
        """What `awapose evaluate keypoints --json` prints."""
        labels = self.scoring.labels
        return {
            **self.scoring.tables(),
            "sigmas": dict(
                source=self.sigmas, values=dict(zip(labels.skeleton.keypoints, self.scoring.sigmas, strict=True))
            ),
            "bootstrap": dict(level=LEVEL, draws=DRAWS, photos=len(labels.photos)),
            "matching": with_unused(self.scoring.paired[1], self.predictions),
            "trained_on": self.trained_on,
            "synthetic": labels.info.synthetic,
            "notes": self.all_notes,
        }

    @property
    def sigma_note(self) -> str:
        sigmas = self.scoring.sigmas
        values = f"{sigmas[0]:g} for all" if len(set(sigmas)) == 1 else some((f"{sigma:g}" for sigma in sigmas), 40)
        return f"OKS sigmas: {self.sigmas} ({values})."

    @property
    def all_notes(self) -> list[str]:
        counts, labels = with_unused(self.scoring.paired[1], self.predictions), self.scoring.labels
        notes = [f"{counts[key]:,} animals {meaning}." for key, meaning in MATCHING.items() if counts[key]]
        if counts["without_prediction"]:
            notes.append("The pixel error and the RMSE are over the other animals.")
        if unused := counts["unused_predictions"]:
            notes.append(
                f"{unused:,} predictions belong to no labelled animal. On a labelled photo, they lower OKS-AP."
            )
        if labels.info.synthetic:
            notes.append("The data is synthetic: these scores say nothing about real animals.")
        return [
            *notes,
            *self.notes,
            *([trained_on_warning(self.trained_on, len(labels.photos))] if self.trained_on else []),
        ]


def _sigmas(skeleton: Skeleton, source: object) -> tuple[tuple[float, ...], str]:
    name, published = published_sigmas(skeleton)
    if published and skeleton.sigmas in ((), published):
        return published, f"those of {name}"
    if skeleton.sigmas:
        return skeleton.sigmas, f"from {source}"
    return (DEFAULT_SIGMA,) * len(skeleton), "a default, since the skeleton has none; compare only with the same sigmas"


def evaluate_keypoints(
    labels_path: Path, predictions: Predictions, source: object, skeleton: str | Path | None = None
) -> KeypointEvaluation:
    """`source` names the predictions in errors. `skeleton` is a skeleton file or name, for its sigmas."""
    labels, annotations, everyone, categories = parse_labels(read_content(labels_path), labels_path, with_boxes=True)
    truth, notes = labels.poses, []
    if not truth.scores.any():
        raise InputError(f"{labels_path}: has no labelled keypoints to score against")
    if skeleton is None:
        own, origin = edited_skeleton(labels_path, labels)
    else:
        own, origin = fit_skeleton(load_skeleton(skeleton), labels.skeleton.keypoints, skeleton), Path(skeleton)
    sigmas, sigma_source = _sigmas(own, origin.name)
    if (boxless := ~boxes.has_area(truth.boxes) & labels.posed).any():
        truth = truth.with_(
            boxes=np.where(boxless[:, None], boxes.around(truth.keypoints, truth.scores > 0), truth.boxes)
        )
        notes.append(f"{boxless.sum():,} labels have no box, so the tight one around their keypoints stands in.")
    areas = np.array([annotation.area or None for annotation in annotations], np.float64)
    if (unknown := np.isnan(areas)).any():
        areas = np.where(unknown, _AREA_OF_BOX * boxes.areas(truth.boxes), areas)
        notes.append(
            f"{unknown.sum():,} labels have no `area`, so OKS takes {_AREA_OF_BOX} of their box's, as xtcocotools does."
        )
    labels = replace(labels, poses=truth, skeleton=own)
    with naming(source):
        poses, rows, trained_on = on_labels(labels, predictions)

    species, named, kinds = labels.species, None, set(predictions.category_ids)
    if len(kinds) > 1 and kinds <= categories.keys():
        species = [categories[annotation.category_id] for annotation in annotations]
        named = np.array([categories[i] for i in predictions.category_ids], str)[rows]
        notes.append("The predictions name their category, so OKS-AP and AR are means over the categories.")
    elif len({annotation.category_id for annotation in annotations}) > 1:
        notes.append("The predictions do not tell the labels' categories apart, so OKS-AP ranks all animals together.")
    scoring = Scoring(labels, everyone, poses, sigmas, areas, np.array(species, str), named, predictions.info.label_ids)
    return KeypointEvaluation(scoring, sigma_source, len(predictions.poses), trained_on, notes)
