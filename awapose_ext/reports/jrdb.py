"""The report on JRDB-Pose predictions: one set, or the arms of an ablation side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from awapose_ext.formats.images import read_image
from awapose_ext.formats.jrdb_layout import View
from awapose_ext.formats.jrdb_submission import Submission
from awapose_ext.formats.synthetic import is_synthetic
from awapose_ext.poses import NO_ID, Array
from awapose_ext.reports import charts
from awapose_ext.reports.galleries import COUNT, Example, galleries
from awapose_ext.reports.page import Column, Report, Section, Table, write_html
from awapose_ext.reports.sections import data_section, group_section, named_table, scored_files, threshold_section
from awapose_ext.scoring.comparison import Comparison
from awapose_ext.scoring.ospa import ospa
from awapose_ext.scoring.views import Frames, load_views
from awapose_ext.skeletons import JRDB

_THRESHOLDS = np.linspace(0.05, 0.95, 37)
_SCALES = "OSPA and OSPA2 are distances, so lower is better. AP is the leaderboard's, in percent; OKS-AP is COCO's."
_SHARES = "Error is 1 less the similarity. OSPA is what the group's labels add to the overall value."
_BREAKDOWNS = {"height": "pose height", "seam": "place"}


@dataclass(frozen=True)
class Arm:
    """Predictions, what `score_jrdb` gave for them on `frames`, and the paper's figures for them, by measure."""

    predictions: Submission
    scores: Mapping[str, Any]
    frames: Frames = None
    paper: Mapping[str, float] | None = None


@dataclass(frozen=True, eq=False)
class _ViewDetail:
    """Each label against the prediction that OSPA pairs it with.

    Attributes:
        similarities: (G,) 0 for a label without a prediction.
        visible: (17,) how many labels show each joint.
        joints: (17,) each joint's mean similarity where it is visible and has a prediction; NaN if it never does.
        best, worst: A few labels with their similarities: one a person, as the next frame shows nearly the same.
    """

    similarities: Array
    visible: Array
    joints: Array
    best: list[tuple[float, Example]]
    worst: list[tuple[float, Example]]


def jrdb_report(
    title: str,
    root: Path,
    arms: Mapping[str, Arm],
    sources: Mapping[str, Mapping[str, object]],
    *,
    notes: Sequence[str] = (),
    paper_note: str = "",
    training: Sequence[Section] = (),
) -> Report:
    """The last arm is the one that is shown in detail. `paper_note` says how far the paper's figures compare."""
    synthetic = is_synthetic(root)
    paper = {} if synthetic else {name: arm.paper for name, arm in arms.items() if arm.paper}
    details = {name: _details(root, arm) for name, arm in arms.items()}
    last = list(arms)[-1]
    scores, views = arms[last].scores, details[last]
    of_last = [f"This is for the row {last!r}."] if len(arms) > 1 else []
    scorer_notes = [
        f"{name}: {note}" if of_last else note for name, arm in arms.items() for note in arm.scores["notes"]
    ]
    labelled = dict(
        zip(JRDB.keypoints, np.sum([view.visible for view in views.values()], axis=0).tolist(), strict=True)
    )
    counts = {"keypoints": labelled, "sequences": {stem: len(view.similarities) for stem, view in views.items()}}

    by_sequence = named_table("sequence", scores["sequences"])
    shares = np.array([views[stem].joints for stem in scores["sequences"]])
    caption = "Each joint's similarity to its label, in poses that have a prediction. Grey means that there is none."
    sections = [
        Section("Scores", [*notes, _SCALES, *([paper_note] if paper else []), *scorer_notes], _arm_table(arms, paper)),
        _threshold_section(details),
        group_section("By sequence", by_sequence, shares, JRDB.keypoints, "mean similarity", caption, of_last),
        *(
            Section(f"By {name}", [*of_last, _SHARES], named_table(name, scores["breakdown"][key]))
            for key, name in _BREAKDOWNS.items()
        ),
        *training,
        data_section(
            f"{scores['counts']['frames']:,} scored frames, with {scores['counts']['labels']:,} labelled poses.",
            "poses",
            {
                "Poses in which each joint is visible or occluded.": counts["keypoints"],
                "Poses in each sequence.": counts["sequences"],
            },
        ),
        *_galleries(views, of_last),
    ]
    results = {
        "overall": scores["overall"],
        "methods": {name: arm.scores for name, arm in arms.items()},
        "pose_counts": counts,
        **({"paper": paper} if paper else {}),
    }
    suffix = f", {last}" if len(arms) > 1 else ""
    headline = {name + suffix: f"{value:.3f}" for name, value in scores["overall"].items() if name != "OKS-AP"}
    return Report(title, synthetic, headline, sections, results, sources)


def write_run_report(path: Path, root: Path, predictions: Submission, scores: Mapping[str, Any]) -> None:
    """The page for what `score_jrdb` gave for these predictions."""
    sources = scored_files(root, predictions.path)
    name = predictions.path.resolve().name
    write_html(path, jrdb_report(f"JRDB-Pose scores of {name}", root, {name: Arm(predictions, scores)}, sources))


def _arm_table(arms: Mapping[str, Arm], paper: Mapping[str, Mapping[str, float]]) -> Table:
    columns: list[Column] = [Column("method")]
    rows: list[list[Any]] = [[name] for name in arms]
    for measure in dict.fromkeys(measure for arm in arms.values() for measure in arm.scores["overall"]):
        columns.append(Column(measure, measure, "ours") if paper else Column(measure))
        if published := any(measure in figures for figures in paper.values()):
            columns.append(Column(f"{measure} paper", measure, "paper", published=True))
        for row, (name, arm) in zip(rows, arms.items(), strict=True):
            row += [arm.scores["overall"].get(measure), *([paper.get(name, {}).get(measure)] if published else [])]
    return Table(columns, rows)


def _details(root: Path, arm: Arm) -> dict[str, _ViewDetail]:
    views = [View.from_stem(stem) for stem in arm.scores["sequences"]]
    return {
        view.stem: _detail(root, Comparison(view, labels, poses))
        for view, labels, poses in load_views(root, arm.predictions, views, arm.frames)
    }


def _detail(root: Path, comparison: Comparison) -> _ViewDetail:
    view, labels, partners = comparison.view, comparison.labels, ospa(comparison).partners
    paired = np.flatnonzero(partners != NO_ID)
    by_joint = comparison.measure(paired, partners[paired], lambda similarity, _: similarity)
    similarities = np.zeros(len(labels))
    similarities[paired] = comparison.visible_mean(by_joint, paired)
    joints = np.ma.array(by_joint, mask=~comparison.visible[paired]).mean(axis=0).filled(np.nan)

    def example(g: int) -> Example:
        name = view.file_name(labels.image_ids[g])
        found = similarities[g] > 0  # the assignment also pairs poses that have nothing to do with each other
        return Example(
            f"{view.stem}, frame {labels.image_ids[g] - 1}",
            f"OKS {similarities[g]:.2f}" if found else "missed",
            partial(read_image, root / "images" / name),
            labels[[g]].with_(boxes=comparison.label_boxes[g]),
            comparison.predictions[[partners[g]] if found else []],
            view.cylinder,
        )

    people = np.where(labels.track_ids == NO_ID, NO_ID - np.arange(len(labels)), labels.track_ids)

    def first(order: Array) -> list[tuple[float, Example]]:
        rows = order[np.sort(np.unique(people[order], return_index=True)[1])[:COUNT]]
        return [(float(similarities[g]), example(g)) for g in rows.tolist()]

    ranked = np.argsort(similarities, kind="stable")
    return _ViewDetail(
        similarities,
        (labels.scores > 0).sum(axis=0),
        joints,
        first(ranked[similarities[ranked] > 0][::-1]),
        first(ranked),
    )


def _threshold_section(details: Mapping[str, Mapping[str, _ViewDetail]]) -> Section:
    lines = {}
    for name, views in details.items():
        similarities = np.concatenate([view.similarities for view in views.values()])
        lines[name] = (_THRESHOLDS, (similarities > _THRESHOLDS[:, None]).sum(axis=1) / max(len(similarities), 1))
    caption = "The share of labelled poses whose prediction, as OSPA pairs them, is more similar than the threshold."
    return threshold_section("Recall", [charts.Panel("OKS threshold", "recall", lines, shares=True)], caption)


def _galleries(views: Mapping[str, _ViewDetail], notes: Sequence[str]) -> list[Section]:
    best = [e for _, e in sorted((pair for view in views.values() for pair in view.best), key=lambda pair: -pair[0])]
    worst = [e for _, e in sorted((pair for view in views.values() for pair in view.worst), key=lambda pair: pair[0])]
    tallest = sorted(best or worst, key=lambda example: example.label.boxes[0, 1] - example.label.boxes[0, 3])
    return galleries(tallest[:COUNT], best[:COUNT], worst[:COUNT], JRDB, (280, 340), notes)
