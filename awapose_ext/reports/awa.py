"""The report on animal poses: the AwA-Pose paper's Table 2 and Figures 1 to 6, for one run or over folds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from awapose_ext.formats.labels import Labels
from awapose_ext.preparation.prepared_set import PreparedSet
from awapose_ext.reports import charts
from awapose_ext.reports.galleries import COUNT, Example, galleries
from awapose_ext.reports.page import Cell, Column, Report, Section, Table, write_html
from awapose_ext.reports.published import TABLE_2
from awapose_ext.reports.sections import data_section, group_section, named_table, scored_files, threshold_section
from awapose_ext.scoring.pckb import AUTHORS, EQUATION, MEASURES, THRESHOLDS, PointErrors, summarise
from awapose_ext.scoring.pckb_files import Evaluation

Scores = Mapping[str, Mapping[str, float]]
"""By keypoint or 'overall', then by measure."""

_HEAT_MAP_MEASURE = "PCKB@0.0005"
_RANKED_BY = "PCKB-eq1@0.05"
_TICKS = {AUTHORS: (0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005), EQUATION: (0.005, 0.01, 0.02, 0.05, 0.1, 0.2)}
_FOLD_NOTES = {
    "authors": "The test sets are the authors'. Our checkpoints are chosen on a validation set, theirs on these.",
    "disjoint": "The test sets are not the authors', whose folds overlap and, for unseen animals, leak into training.",
}


def awa_report(
    title: str,
    folds: Mapping[str, Evaluation],
    sources: Mapping[str, Mapping[str, object]],
    prepared: Mapping[str, PreparedSet],
    *,
    data_set: Labels | None = None,
    training: Sequence[Section] = (),
    rivals: Mapping[str, Mapping[str, Evaluation]] = {},
) -> Report:
    """Report one or more evaluations, by name, of the same skeleton.

    Args:
        prepared: The label file of each evaluation, for its photos.
        data_set: The labels to count. By default they are those of the first evaluation.
        training: Sections about how the models were trained.
        rivals: By name, other models on the same folds. Each adds a row of its overall scores to the table.
    """
    labels = next(iter(folds.values())).labels
    info, data_set = labels.info, data_set or labels
    comparable = info.source == "awa" and info.split == "test" and not info.synthetic
    paper = TABLE_2.get(info.protocol or "", {}) if comparable else {}

    summaries = {name: evaluation.summary() for name, evaluation in folds.items()}
    mean, spread = _over_folds([{**s["keypoints"], "overall": s["overall"]} for s in summaries.values()])
    rows, deviations = {}, {}
    for name, own in rivals.items():
        scores = _over_folds([{"overall": evaluation.summary()["overall"]} for evaluation in own.values()])
        rows[f"overall, {name}"], deviations[f"overall, {name}"] = (each["overall"] for each in scores)
    pooled = _pooled(list(folds.values()))
    counts = photo_counts(data_set)
    notes = ["PCKB is the rule of the AwA-Pose authors' code. PCKB-eq1 is their Equation 1, in image pixels."]
    if len(folds) > 1:
        notes.append(f"Mean and sample standard deviation over the {len(folds)} folds, where they show the keypoint.")
    if paper:
        notes.append(f"The shaded columns are the paper's Table 2 for {info.protocol} animals, not measured here.")
        notes.append(_FOLD_NOTES.get(info.folds or "", ""))
    if missed := sum(evaluation.matching["without_prediction"] for evaluation in folds.values()):
        notes.append(f"{missed:,} animals have no prediction, so that all of their points are wrong.")

    sections = [
        Section(
            "PCKB by keypoint",
            notes,
            _keypoint_table({**mean, **rows}, {**spread, **deviations} if len(folds) > 1 else {}, paper),
        ),
        *([_fold_section(folds, summaries)] if len(folds) > 1 else []),
        _threshold_section(folds, paper),
        _species_section(pooled, labels),
        *training,
        data_section(
            f"{len(data_set.photos):,} photos, with {np.count_nonzero(data_set.poses.scores):,} labelled points.",
            "photos",
            {
                "Photos in which each keypoint is labelled.": counts["keypoints"],
                "Photos of each species.": counts["species"],
            },
        ),
        *_galleries(folds, prepared),
    ]
    results = {
        "overall": mean["overall"],
        "keypoints": {name: mean[name] for name in labels.skeleton.keypoints},
        "sd": spread,
        **{key: pooled[key] for key in ("species", "species_by_keypoint")},
        "folds": {name: {key: s[key] for key in ("overall", "keypoints", "matching")} for name, s in summaries.items()},
        "photo_counts": counts,
        **({"other_models": rows} if rows else {}),
        **({"paper": paper} if paper else {}),
    }
    headline = {
        name: f"{score:.3f}" + (f" \N{PLUS-MINUS SIGN} {spread['overall'][name]:.3f}" if len(folds) > 1 else "")
        for name, score in mean["overall"].items()
    }
    return Report(title, info.synthetic, headline, sections, results, sources)


def write_run_report(path: Path, evaluation: Evaluation, labels: Path, predictions: Path) -> None:
    """The page for one evaluation of these two files."""
    sources = scored_files(labels, predictions)
    prepared = {"ours": PreparedSet.open(labels)}
    write_html(path, awa_report(f"PCKB of {predictions.name}", {"ours": evaluation}, sources, prepared))


def photo_counts(labels: Labels) -> dict[str, dict[str, int]]:
    """The number of photos for each of the `keypoints` and each of the `species`."""
    seen, image_ids = labels.poses.scores > 0, labels.poses.image_ids
    return {
        "keypoints": {name: len(np.unique(image_ids[seen[:, k]])) for k, name in enumerate(labels.skeleton.keypoints)},
        "species": dict(sorted(Counter(photo.species for photo in labels.photos.values()).items())),
    }


def _over_folds(folds: Sequence[Scores]) -> tuple[Scores, Scores]:
    """The mean and the sample standard deviation over those folds that have a score; NaN where too few do."""
    names = list(folds[0])
    scores = np.ma.masked_invalid([[[fold[name][m] for m in MEASURES] for name in names] for fold in folds])

    def named(values: Any) -> Scores:
        rows = values.filled(np.nan).tolist()
        return {name: dict(zip(MEASURES, row, strict=True)) for name, row in zip(names, rows, strict=True)}

    return named(scores.mean(axis=0)), named(scores.std(axis=0, ddof=1))


def _pooled(folds: Sequence[Evaluation]) -> dict[str, Any]:
    errors = PointErrors(
        np.concatenate([fold.errors.visible for fold in folds]),
        {reading: np.concatenate([fold.errors.errors[reading] for fold in folds]) for reading in THRESHOLDS},
    )
    return summarise(errors, folds[0].labels.skeleton, [name for fold in folds for name in fold.labels.species])


def _keypoint_table(mean: Scores, spread: Scores, paper: Scores) -> Table:
    parts: list[tuple[Column, Scores, str]] = []
    for measure in MEASURES:
        ours = "ours" if paper else "mean" if spread else ""
        parts.append((Column(measure, measure if ours else "", ours), mean, measure))
        if spread:
            parts.append((Column(f"{measure} sd", measure, "sd"), spread, measure))
        if measure in paper.get("overall", ()):
            parts.append((Column(f"{measure} paper", measure, "paper", published=True, digits=2), paper, measure))
    rows: dict[str, list[Cell]] = {
        name: [name, *(scores.get(name, {}).get(measure) for _, scores, measure in parts)] for name in mean
    }
    total = rows.pop("overall")
    return Table([Column("keypoint"), *(column for column, _, _ in parts)], list(rows.values()), total)


def _fold_section(folds: Mapping[str, Evaluation], summaries: Mapping[str, Any]) -> Section:
    rows = {
        name: {"test photos": len(fold.labels.photos), **summaries[name]["overall"]} for name, fold in folds.items()
    }
    return Section("PCKB by fold", table=named_table("fold", rows))


def _threshold_section(folds: Mapping[str, Evaluation], paper: Scores) -> Section:
    panels = []
    for reading, ticks in _TICKS.items():
        x = np.geomspace(ticks[0], ticks[-1], 60)
        lines = {name: (x, [fold.errors.overall(reading, sf) for sf in x]) for name, fold in folds.items()}
        points = (
            {"paper": (THRESHOLDS[AUTHORS], list(paper["overall"].values()))} if paper and reading == AUTHORS else {}
        )
        panels.append(charts.Panel("threshold SF", reading, lines, points, ticks, shares=True))
    return threshold_section("PCKB", panels, "The share of correct keypoints as the threshold grows.")


def _species_section(pooled: Mapping[str, Any], labels: Labels) -> Section:
    grid, keypoints = pooled["species_by_keypoint"], labels.skeleton.keypoints
    shares = np.array([[grid[species][name][_HEAT_MAP_MEASURE] for name in keypoints] for species in pooled["species"]])
    caption = "Each keypoint of each species, over all test photos. Grey means that it is never labelled there."
    table = named_table("species", pooled["species"], ("points", *MEASURES))
    return group_section("PCKB by species", table, shares, keypoints, _HEAT_MAP_MEASURE, caption)


class _Animal(NamedTuple):
    share: float
    mean_error: float
    points: int
    species: str
    fold: Evaluation
    prepared: PreparedSet
    row: int

    def example(self) -> Example:
        labels = self.fold.labels
        image_id = labels.poses.image_ids[self.row]
        name, read = labels.photos[image_id].file_name, partial(self.prepared.read_photo, image_id)
        verdict = f"{_RANKED_BY} {self.share:.2f}, {self.points} points"
        return Example(name, verdict, read, labels.poses[[self.row]], self.fold.predicted[[self.row]])


def _galleries(folds: Mapping[str, Evaluation], prepared: Mapping[str, PreparedSet]) -> list[Section]:
    animals = {}  # by id, so that an animal in two of the authors' overlapping folds is shown once
    for name, fold in folds.items():
        poses, visible, errors = fold.labels.poses, fold.errors.visible, fold.errors.errors[EQUATION]
        shares, species = fold.errors.per_animal(*MEASURES[_RANKED_BY]), fold.labels.species
        for row in np.flatnonzero(visible.any(axis=1)).tolist():
            own = errors[row, visible[row]]
            animals[poses.image_ids[row], poses.ids[row]] = _Animal(
                shares[row], own.mean(), len(own), species[row], fold, prepared[name], row
            )
    ranked = sorted(animals.values(), key=lambda animal: (-animal.share, animal.mean_error))
    fullest = sorted(animals.values(), key=lambda animal: -animal.points)
    one_of_each = {animal.species: animal for animal in reversed(fullest)}
    labelled = sorted(fullest, key=lambda animal: one_of_each[animal.species] is not animal)
    best = [animal for animal in ranked if animal.points >= fullest[len(fullest) // 2].points]  # a few points are easy
    chosen = ([animal.example() for animal in group[:COUNT]] for group in (labelled, best, ranked[::-1]))
    return galleries(next(chosen), next(chosen), next(chosen), next(iter(prepared.values())).skeleton, (320, 280))
