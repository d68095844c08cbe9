"""The reports' charts, as SVG."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import matplotlib as mpl
import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from numpy.typing import ArrayLike

from awapose_ext.poses import Array
from awapose_ext.reports.page import Picture

_WIDTH = 11
_OURS, _PAPER = "#0a5c9e", "#8a4b00"
_LONGEST_NAME = 40
_STYLE = {
    "svg.fonttype": "none",  # the browser draws the text, so that names in any script show
    "svg.hashsalt": "awapose",
    "text.parse_math": False,  # a name may hold a dollar sign
    "font.size": 9,
    "figure.constrained_layout.use": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8b95a3",
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=[_OURS, "#009e73", "#cc79a7", "#56b4e9", "#444444"]),
    "grid.color": "#e6eaef",
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Panel:
    """Lines, and a paper's points, as (x, y) by name. `ticks` makes the x axis logarithmic, and labels those values."""

    x_label: str
    y_label: str
    lines: Mapping[str, tuple[ArrayLike, ArrayLike]]
    published: Mapping[str, tuple[ArrayLike, ArrayLike]] = field(default_factory=dict)
    ticks: Sequence[float] = ()
    shares: bool = False


@contextmanager
def _figure(height: float, svg: io.BytesIO) -> Iterator[Figure]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure((_WIDTH, height))
        yield figure
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))


def _picture(svg: io.BytesIO, caption: str) -> Picture:
    return Picture(svg.getvalue(), "image/svg+xml", caption)


def _labels(names: Sequence[str]) -> list[str]:
    """Short, and without the control characters that XML forbids."""
    return ["".join(filter(str.isprintable, name[:_LONGEST_NAME])) for name in names]


def bars(counts: Mapping[str, int], unit: str, caption: str) -> Picture:
    with _figure(3.6, svg := io.BytesIO()) as figure:
        axes, many = figure.subplots(), len(counts) > 8
        drawn = axes.bar(range(len(counts)), list(counts.values()), 0.75, color=_OURS)
        axes.bar_label(drawn, fmt="{:,.0f}", fontsize=7.5, rotation=90 * many, padding=3)
        axes.set_xticks(range(len(counts)), _labels(list(counts)), rotation=50, ha="right", rotation_mode="anchor")
        axes.set(ylabel=unit, xlim=(-0.7, max(len(counts), 8) - 0.3), ymargin=0.2)
        axes.grid(axis="y")
    return _picture(svg, caption)


def heat_map(shares: Array, rows: Sequence[str], columns: Sequence[str], unit: str, caption: str) -> Picture:
    """(R, C) values from 0 to 1. NaN is grey."""
    with _figure(min(1.9 + 0.2 * len(rows), 40), svg := io.BytesIO()) as figure:
        axes, colours = figure.subplots(), mpl.colormaps["Blues"].with_extremes(bad="#c9c4bc")
        image = axes.imshow(shares, colours, vmin=0, vmax=1, aspect="auto", interpolation="none")
        axes.set_xticks(range(len(columns)), _labels(columns), rotation=50, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(rows)), _labels(rows))
        figure.colorbar(image, label=unit, pad=0.015, aspect=max(6, len(rows)))
    return _picture(svg, caption)


def curves(panels: Sequence[Panel], caption: str) -> Picture:
    """Panels side by side, under the first one's legend."""
    names = list(dict.fromkeys(name for panel in panels for name in panel.lines))
    with _figure(3.5, svg := io.BytesIO()) as figure:
        for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
            for name, (x, y) in panel.lines.items():
                colour = f"C{names.index(name)}"
                axes.plot(x, y, label=name, color=colour, linewidth=1.5, marker="." if np.size(x) < 30 else "")
            for name, (x, y) in panel.published.items():
                axes.plot(x, y, "D", label=name, color=_PAPER, markerfacecolor="#fdf3e3", markersize=7)
            if panel.ticks:
                axes.set_xscale("log")
                axes.set_xticks(panel.ticks, [f"{tick:g}" for tick in panel.ticks])
                axes.minorticks_off()
            elif all(np.asarray(x).dtype.kind == "i" for x, _ in panel.lines.values()):
                axes.locator_params("x", integer=True, min_n_ticks=1)
            if panel.shares:
                axes.set_ylim(0, 1.02)
            axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
            axes.grid()
        if len(panels[0].lines) + len(panels[0].published) > 1:
            figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right upper")
    return _picture(svg, caption)
