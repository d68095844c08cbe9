"""One look at every labelled photo: that it decodes, its size and way up, and what it looks like."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from tqdm import tqdm

from awapose_ext.errors import InputError, some
from awapose_ext.formats.images import opened, orient, orientation_of, pixel_hash, stored_values, to_rgb, used_bits
from awapose_ext.formats.labels import Photo
from awapose_ext.poses import Array

Pixels = Literal["stored", "upright"]
THUMBNAIL = 32
_BLOCK = 32


@dataclass(frozen=True, eq=False)
class Look:
    """`size` is the stored width and height, `bits` is 0 for a file of 8, and `thumbnail` is square, grey, upright."""

    size: tuple[int, int]
    orientation: int
    bits: int
    pixel_hash: str
    thumbnail: Array

    def size_in(self, pixels: Pixels) -> tuple[int, int]:
        return self.size[::-1] if pixels == "upright" and self.orientation > 4 else self.size


def thumbnail(rgb: Array) -> Array:
    return cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA)


def _look(path: Path) -> Look | InputError:
    try:
        with opened(path) as image:
            values, orientation = stored_values(image, path), orientation_of(image)
    except InputError as error:
        return error
    rgb, bits = orient(to_rgb(values), orientation), 0 if values.dtype == np.uint8 else used_bits(values)
    return Look((values.shape[1], values.shape[0]), orientation, bits, pixel_hash(rgb), thumbnail(rgb))


def survey(paths: Sequence[Path]) -> dict[Path, Look]:
    """A photo that is cut short would otherwise stop training, whenever its turn came."""
    found: list[Look | InputError] = []
    blocks = (paths[start : start + _BLOCK] for start in range(0, len(paths), _BLOCK))
    with (
        ThreadPoolExecutor(min(cv2.getNumberOfCPUs(), 8)) as pool,
        tqdm(desc="Reading photos", total=len(paths), disable=None, leave=False) as progress,
    ):
        for block in pool.map(lambda own: list(map(_look, own)), blocks):
            found += block
            progress.update(len(block))
    looks = {path: look for path, look in zip(paths, found, strict=True) if isinstance(look, Look)}
    if errors := [error for error in found if isinstance(error, InputError)]:
        others = [path for path in paths if path not in looks][1:]
        raise InputError(f"{errors[0]}" + f". Nor can {some(others)} be read" * bool(others))
    return looks


def way_up(photos: Mapping[Path, Photo], looks: Mapping[Path, Look], pixels: Pixels | None) -> Pixels:
    """Whether labels refer to stored or upright pixels. Their recorded sizes must agree with that.

    It matters only for photos with an EXIF orientation. A recorded size that fits just one way settles it.
    """
    turned = [path for path in photos if looks[path].orientation != 1]
    recorded = {path: (photo.width, photo.height) for path, photo in photos.items() if photo.width and photo.height}
    if pixels is None:
        telling = [path for path in turned if looks[path].size_in("upright") != looks[path].size]
        ways: tuple[Pixels, ...] = ("stored", "upright")
        fitting = [way for way in ways if any(recorded.get(path) == looks[path].size_in(way) for path in telling)]
        if len(fitting) == 2:
            raise InputError(
                f"of the photos with an EXIF rotation ({some(telling, 3)}), some were labelled as stored and some "
                "turned upright; save the latter again upright, without the tag"
            )
        if turned and not fitting:
            raise InputError(
                f"{len(turned):,} photos have an EXIF rotation ({some(turned, 3)}), and the labels do not tell whether "
                "it was applied. Give --pixels upright if the labelling tool showed them the right way up, "
                "or --pixels stored if it did not"
            )
        pixels = fitting[0] if fitting else "upright"
    if wrong := [path for path, size in recorded.items() if size != looks[path].size_in(pixels)]:
        (width, height), (labelled_width, labelled_height) = looks[wrong[0]].size_in(pixels), recorded[wrong[0]]
        raise InputError(
            f"{wrong[0]}: is {width} x {height} pixels, but was labelled at {labelled_width} x {labelled_height} "
            f"({len(wrong):,} photos differ); use the photos that were labelled, neither resized nor turned"
        )
    return pixels
