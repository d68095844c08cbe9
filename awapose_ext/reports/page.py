"""A report's parts, and writing them out."""

import base64
import csv
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from awapose_ext import __version__
from awapose_ext.formats.dlc_video import as_text
from awapose_ext.formats.files import write_bytes, write_json

SYNTHETIC = "The data is synthetic. These scores show that the pipeline runs, and say nothing about real data."
Cell = str | int | float | None


@dataclass(frozen=True)
class Column:
    """`name` heads it in text and CSV. On the page it is headed `label`, under its `group`."""

    name: str
    group: str = ""
    label: str = ""
    published: bool = False
    digits: int = 3


@dataclass(frozen=True)
class Table:
    """The first cell of a row names it. `total` is a last row that is set apart. None and NaN are absent values."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    total: Sequence[Cell] = ()

    @property
    def header(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def all_rows(self) -> list[Sequence[Cell]]:
        return [*self.rows, *([self.total] if self.total else [])]


@dataclass(frozen=True)
class Picture:
    content: bytes
    media_type: str
    caption: str

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.content).decode()}"


@dataclass(frozen=True)
class Section:
    title: str
    notes: Sequence[str] = ()
    table: Table | None = None
    charts: Sequence[Picture] = ()
    gallery: Sequence[Picture] = ()


@dataclass(frozen=True)
class Report:
    """The first section's table is the result.

    Attributes:
        headline: The few figures at the top of the page, as text, by name.
        results: Every number, for JSON.
        sources: What the results came from: for the data and for each run, facts by name.
    """

    title: str
    synthetic: bool
    headline: Mapping[str, str]
    sections: Sequence[Section]
    results: Mapping[str, Any]
    sources: Mapping[str, Mapping[str, object]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        columns = [column for section in self.sections if section.table for column in section.table.columns]
        if self.synthetic and any(column.published for column in columns):
            raise ValueError("a report on synthetic data must not show a paper's figures")

    @property
    def table(self) -> Table:
        return next(section.table for section in self.sections if section.table)


def _absent(value: Cell) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _shown(value: Cell, digits: int) -> str:
    if _absent(value):
        return "\N{EN DASH}"
    return f"{value:.{digits}f}" if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else str(value)


def write_html(path: Path, report: Report) -> None:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["shown"] = _shown
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    html = template.render(report=report, warning=SYNTHETIC, version=__version__)
    write_bytes(path, html.encode(errors="backslashreplace"))


def write_csv(path: Path, table: Table) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        ["" if _absent(cell) else as_text(cell) if isinstance(cell, str) else cell for cell in row]
        for row in (table.header, *table.all_rows)
    )
    write_bytes(path, text.getvalue().encode())


def report_paths(stem: Path) -> list[Path]:
    """`<stem>.csv` for the result's table, `<stem>.json` and `<stem>.html`."""
    return [stem.with_name(f"{stem.name}.{suffix}") for suffix in ("csv", "json", "html")]


def write_all(stem: Path, report: Report) -> None:
    table, numbers, page = report_paths(stem)
    write_csv(table, report.table)
    write_json(numbers, {**report.results, "synthetic": report.synthetic, "sources": report.sources}, indent=True)
    write_html(page, report)
