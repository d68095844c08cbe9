"""Pictures of labels, and of the best and worst predictions beside their labels."""

import io
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from awapose_ext.drawing.overlay import draw_crop
from awapose_ext.errors import InputError
from awapose_ext.poses import Array, Poses
from awapose_ext.reports.page import Picture, Section
from awapose_ext.skeletons import Skeleton

log = logging.getLogger(__name__)

COUNT = 6
_FAINTEST = 0.01
_PAIRS = "Each label is on the left, its prediction on the right. Thinner means less confident."


@dataclass(frozen=True)
class Example:
    """One subject. `label` has one pose, with a box, and `predicted` one or none. `width` is a panorama's."""

    name: str
    verdict: str
    read: Callable[[], Array]
    label: Poses
    predicted: Poses
    width: int | None = None


def galleries(
    labelled: Sequence[Example],
    best: Sequence[Example],
    worst: Sequence[Example],
    skeleton: Skeleton,
    tile: tuple[int, int],
    notes: Sequence[str] = (),
) -> list[Section]:
    """Three sections. `tile` is the width and height of one crop, and `notes` are about the predictions."""
    sides = "The subject's left is blue and its right is orange."
    pairs = " ".join([*notes, _PAIRS])
    return [
        _gallery("Labels", sides, labelled, skeleton, (2 * tile[0], 380), paired=False),
        _gallery("Best predictions", pairs, best, skeleton, tile, paired=True),
        _gallery("Worst predictions", pairs, worst, skeleton, tile, paired=True),
    ]


def worst_gallery(worst: Sequence[Example], skeleton: Skeleton, tile: tuple[int, int]) -> Section:
    return _gallery("Worst predictions", _PAIRS, worst, skeleton, tile, paired=True)


def _gallery(
    title: str, note: str, examples: Sequence[Example], skeleton: Skeleton, tile: tuple[int, int], *, paired: bool
) -> Section:
    pictures, failures = [], []
    for example in examples:
        try:
            rgb = example.read()
        except InputError as error:
            failures.append(error)
            continue
        label, predicted = example.label, example.predicted
        # Every point that was scored is drawn, however faint the model's confidence, and no other.
        predicted = predicted.with_(scores=predicted.scores.clip(_FAINTEST) * (label.scores > 0))
        crops = [
            draw_crop(rgb, poses, skeleton, label.boxes[0], tile, width=example.width, threshold=_FAINTEST)
            for poses in ([label, predicted] if paired else [label])
        ]
        if paired:
            crops[0][:, -3:] = 255  # a rule between the two
        Image.fromarray(np.hstack(crops)).save(jpeg := io.BytesIO(), "JPEG", quality=85)
        pictures.append(
            Picture(jpeg.getvalue(), "image/jpeg", f"{example.name}: {example.verdict}" if paired else example.name)
        )
    notes = [note] if pictures else []
    if failures:
        notes.append(f"{len(failures)} of {len(examples)} pictures cannot be shown. {failures[0]}")
        log.warning("%s: %s", title, notes[-1])
    return Section(title, notes, gallery=pictures)
