"""Reading a sample's image, for both kinds of model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from awapose_ext.errors import InputError
from awapose_ext.formats.images import read_image
from awapose_ext.poses import Array


def read_sample_image(sample: Mapping[str, Any]) -> Array:
    """The (H, W, 3) RGB pixels that the sample's labels refer to.

    Needs `img_path`. Reads `upright` (default True), `bits` and `labelled_size`: a width and height, 0 if unknown.
    """
    rgb = read_image(Path(sample["img_path"]), upright=sample.get("upright", True), bits=sample.get("bits", 0))
    width, height = sample.get("labelled_size", (0, 0))
    if width and height and rgb.shape[:2] != (height, width):
        raise InputError(
            f"{sample['img_path']}: is {rgb.shape[1]} x {rgb.shape[0]} pixels, but its labels are for "
            f"{width} x {height}; use the image at the size that was labelled"
        )
    return rgb
