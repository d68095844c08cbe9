"""Several pictures on one page."""

from collections.abc import Sequence

import numpy as np

from awapose_ext.drawing.strokes import tag
from awapose_ext.poses import Array

_PAPER = (24, 26, 32)
_INK = (235, 235, 235)
_GAP = 6
_CAPTION = 24


def contact_sheet(tiles: Sequence[Array], captions: Sequence[str] = (), *, columns: int = 4) -> Array:
    """One or more (H, W, 3) uint8 pictures in a grid, row by row, each above its ASCII caption if there are any.

    `overlay.draw_crop` makes tiles of one size.
    """
    height, width = np.max([tile.shape[:2] for tile in tiles], axis=0).tolist()
    columns = min(columns, len(tiles))
    step_x, step_y = width + _GAP, height + _GAP + _CAPTION * bool(captions)
    sheet = np.full((_GAP + step_y * -(-len(tiles) // columns), _GAP + step_x * columns, 3), _PAPER, np.uint8)
    for i, tile in enumerate(tiles):
        x, y = _GAP + i % columns * step_x, _GAP + i // columns * step_y
        sheet[y : y + tile.shape[0], x : x + tile.shape[1]] = tile
        if captions:
            strip = np.full(
                (_CAPTION, width, 3), _PAPER, np.uint8
            )  # its own canvas cuts off a caption that is too long
            tag(strip, captions[i], (width / 2, _CAPTION - 2), 11, _INK, _PAPER)
            sheet[y + height : y + height + _CAPTION, x : x + width] = strip
    return sheet
