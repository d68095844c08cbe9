"""Plain-text tables for standard output."""

import math
from collections.abc import Iterable, Sequence


def _cell(value: object, digits: int) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if isinstance(value, float):
        return f"{value:.{digits}f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]], digits: int = 3) -> str:
    """The first column is aligned left and the others right. None and NaN are shown as '-'."""
    lines = [list(header), *([_cell(value, digits) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) for line in lines)
