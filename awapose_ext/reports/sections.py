"""The parts that have the same shape in the AwA-Pose and the JRDB-Pose report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from awapose_ext.poses import Array
from awapose_ext.reports import charts
from awapose_ext.reports.page import Column, Section, Table

Rows = Mapping[str, Mapping[str, Any]]
"""By the row's name, then by the column's."""


def named_table(title: str, rows: Rows, columns: Sequence[str] = ()) -> Table:
    """`title` heads the rows' names. By default the columns are all of the first row's."""
    columns = columns or list(next(iter(rows.values())))
    cells = [[name, *(row[column] for column in columns)] for name, row in rows.items()]
    return Table([Column(name) for name in (title, *columns)], cells)


def threshold_section(measure: str, panels: Sequence[charts.Panel], caption: str) -> Section:
    return Section(f"{measure} against threshold", charts=[charts.curves(panels, caption)])


def group_section(
    title: str,
    table: Table,
    shares: Array,
    keypoints: Sequence[str],
    measure: str,
    caption: str,
    notes: Sequence[str] = (),
) -> Section:
    """A table of groups, such as species or sequences, and a heat map of their (groups, keypoints) `shares`."""
    groups = [str(row[0]) for row in table.rows]
    return Section(title, notes, table, [charts.heat_map(shares, groups, keypoints, measure, caption)])


def data_section(summary: str, unit: str, counts: Mapping[str, Mapping[str, int]]) -> Section:
    """A bar chart for each of `counts`, which are by caption."""
    return Section("The data", [summary], charts=[charts.bars(each, unit, caption) for caption, each in counts.items()])


def scored_files(labels: Path, predictions: Path) -> dict[str, dict[str, object]]:
    """A report's `sources`, where one set of predictions was scored."""
    return {"data": {"labels": labels.absolute(), "predictions": predictions.absolute()}}
