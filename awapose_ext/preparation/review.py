"""What a user should look at before training: a sheet of labelled photos, and the list of doubtful labels."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from awapose_ext.drawing.overlay import draw_crop
from awapose_ext.drawing.sheet import contact_sheet
from awapose_ext.formats.dlc_video import as_text
from awapose_ext.formats.labels import Labels
from awapose_ext.preparation.prepared_set import PreparedSet
from awapose_ext.preparation.suspects import Suspect

SHEET, SUSPECTS = "labels.jpg", "suspects.csv"
_TILES = 24
_CAPTION = 34


def _sheet(labels: Labels, suspects: Sequence[Suspect]) -> bytes:
    """The likeliest mistakes first, and then animals from all over the set."""
    posed, prepared = np.flatnonzero(labels.posed), PreparedSet(Path(), labels, labels.image_root)
    marks = {suspect.row: f"? {n} " for n, suspect in enumerate(suspects[: _TILES // 3], 1)}
    spread = posed[np.linspace(0, len(posed) - 1, _TILES - len(marks)).round().astype(int)].tolist()
    tiles, captions = [], []
    for row in dict.fromkeys([*marks, *spread]):
        one = labels.poses[[row]]
        photo = labels.photos[one.image_ids[0]]
        tiles.append(draw_crop(prepared.read_photo(photo.id), one, labels.skeleton, one.boxes[0]))
        name = photo.file_name.partition(".rf.")[0][-_CAPTION:]
        captions.append(marks.get(row, "") + name.encode("ascii", "replace").decode())
    Image.fromarray(contact_sheet(tiles, captions)).save(jpeg := io.BytesIO(), "JPEG", quality=88)
    return jpeg.getvalue()


def review_files(labels: Labels, suspects: Sequence[Suspect]) -> dict[str, bytes]:
    """By file name."""
    rows: list[Sequence[object]] = [("rank", "photo", "x", "y", "reason")]
    for rank, suspect in enumerate(suspects, 1):
        name, box = labels.photos[labels.poses.image_ids[suspect.row]].file_name, labels.poses.boxes[suspect.row]
        rows.append((rank, as_text(name), *((box[:2] + box[2:]) // 2).astype(int), as_text(suspect.reason)))
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return {SHEET: _sheet(labels, suspects), SUSPECTS: text.getvalue().encode(errors="backslashreplace")}
