"""PCKB of a predictions file against a labels file."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from awapose_ext.errors import InputError, naming
from awapose_ext.formats.coco import read_labels
from awapose_ext.formats.labels import Labels
from awapose_ext.formats.poses_file import read_predictions
from awapose_ext.poses import Poses
from awapose_ext.scoring.matching import match, on_labels, trained_on_warning, with_unused
from awapose_ext.scoring.pckb import PointErrors, point_errors, summarise

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Labels and predictions, row by row.

    Attributes:
        predicted: One pose for each label, in the labels' keypoint order: NaN with confidence 0 where there is none.
        matching: Labelled animals by `MATCHING` key, and the number of `unused_predictions`.
    """

    labels: Labels
    predicted: Poses
    errors: PointErrors
    matching: dict[str, int]

    def summary(self) -> dict[str, Any]:
        """What `awapose evaluate awa --json` prints."""
        tables = summarise(self.errors, self.labels.skeleton, self.labels.species)
        return {**tables, "matching": self.matching, "synthetic": self.labels.info.synthetic}


def evaluate_files(labels_path: Path, predictions_path: Path) -> Evaluation:
    labels, predictions = read_labels(labels_path), read_predictions(predictions_path)
    if not labels.poses.scores.any():
        raise InputError(f"{labels_path}: has no labelled keypoints to score against")
    with naming(predictions_path):
        poses, _, trained_on = on_labels(labels, predictions)
    if trained_on:
        log.warning(trained_on_warning(trained_on, len(labels.photos)))
    predicted, counts = match(labels.poses, poses, predictions.info.label_ids)
    with naming(labels_path):
        errors = point_errors(labels.poses, predicted.keypoints)
    return Evaluation(labels, predicted, errors, with_unused(counts, len(predictions.poses)))
