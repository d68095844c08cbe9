"""The report of `awapose evaluate keypoints`: its tables with their intervals, and the worst photos."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from awapose_ext.preparation.prepared_set import PreparedSet
from awapose_ext.reports.galleries import Example, worst_gallery
from awapose_ext.reports.page import Cell, Column, Report, Section, Table, write_html
from awapose_ext.reports.sections import scored_files
from awapose_ext.scoring.bootstrap import DRAWS, LEVEL
from awapose_ext.scoring.keypoint_files import KeypointEvaluation
from awapose_ext.scoring.keypoints import IN_PIXELS, Scoring
from awapose_ext.skeletons.sides import infer_pairs

_WORST = 12
_HEADLINE = ("OKS-AP", "OKS-AR", "PCK@0.05", "PCK@0.1", "pixel-error", "RMSE")


def _digits(name: str) -> int:
    return 1 if name in IN_PIXELS else 3


def _table(title: str, values: Mapping[str, Any], bounds: Mapping[str, Any]) -> Table:
    names = [name for name in (*_HEADLINE, "OKS") if name in next(iter(values.values()))]

    def cell(row: str, name: str) -> Cell:
        own, digits = bounds[row][name], _digits(name)
        return own and f"{values[row][name]:.{digits}f} ({own[0]:.{digits}f}\N{EN DASH}{own[1]:.{digits}f})"

    rows = [[row, values[row]["points"], *(cell(row, name) for name in names)] for row in values]
    return Table([Column(name) for name in (title, "points", *names)], rows)


def _worst(scoring: Scoring, prepared: PreparedSet) -> list[Example]:
    labels, predicted, scores = scoring.labels, scoring.paired[0], scoring.per_animal
    rows = np.lexsort((scores["OKS"], scores["PCK@0.05"]))[: min(_WORST, labels.posed.sum())]
    examples = []
    for row in rows.tolist():
        error, photo = scores["pixel-error"][row], labels.photos[labels.poses.image_ids[row]]
        verdict = "missed" if np.isnan(error) else f"PCK@0.05 {scores['PCK@0.05'][row]:.2f}, {error:.1f} pixels off"
        read = partial(prepared.read_photo, photo.id)
        examples.append(Example(photo.file_name, verdict, read, labels.poses[[row]], predicted[[row]]))
    return examples


def write_report(
    path: Path, evaluation: KeypointEvaluation, summary: Mapping[str, Any], labels: Path, predictions: Path
) -> None:
    scoring, bounds, sigmas = evaluation.scoring, summary["intervals"], evaluation.sigma_note
    method = f"In brackets are {LEVEL:.0%} intervals, from drawing the photos {DRAWS:,} times with replacement."
    prepared = PreparedSet.near_photos(labels, scoring.labels)
    skeleton = scoring.labels.skeleton
    sided = replace(skeleton, flip_pairs=skeleton.flip_pairs or infer_pairs(skeleton.keypoints)[0])
    overall = _table("", {"overall": summary["overall"]}, bounds)
    sections = [
        Section("Scores", [method, sigmas, *summary["notes"]], overall),
        Section("By keypoint", [sigmas], _table("keypoint", summary["keypoints"], bounds["keypoints"])),
        Section("By species", [sigmas], _table("species", summary["species"], bounds["species"])),
        worst_gallery(_worst(scoring, prepared), sided, (320, 280)),
    ]
    headline = {name: f"{summary['overall'][name]:.{_digits(name)}f}" for name in _HEADLINE if bounds["overall"][name]}
    sources = scored_files(labels, predictions)
    write_html(
        path, Report(f"Scores of {predictions.name}", summary["synthetic"], headline, sections, summary, sources)
    )
