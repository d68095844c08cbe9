"""`predict --boxes`: which of a COCO file's boxes belong to each input. No torch."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from awapose_ext.errors import InputError, some
from awapose_ext.formats.coco_boxes import CocoBoxes, read_coco_boxes
from awapose_ext.formats.files import printable
from awapose_ext.formats.images import exif_orientation, image_size, orient_boxes
from awapose_ext.formats.labels import Photo
from awapose_ext.formats.photo_names import same_photos
from awapose_ext.poses import Array

log = logging.getLogger(__name__)

_FRAME = re.compile(r"(?s)(.+)#([0-9]{1,15})")
_NONE = np.zeros((0, 4))


@dataclass(frozen=True, eq=False)
class GivenBoxes:
    """`image_ids` has the file's id for each input that it lists, by frame number, which is None for a photo."""

    path: Path
    file: CocoBoxes
    image_ids: dict[Path, dict[int | None, int]]

    @classmethod
    def read(cls, path: Path, inputs: Sequence[Path]) -> "GivenBoxes":
        """An image is known by the end of its path, and a video's frame as `walk.mp4#12`."""
        file = read_coco_boxes(path)
        frames: dict[str, dict[int | None, int]] = {}
        for photo in file.photos.values():
            match = _FRAME.fullmatch(photo.file_name)
            name, number = (match[1], int(match[2])) if match else (photo.file_name, None)
            if frames.setdefault(name, {}).setdefault(number, photo.id) != photo.id:
                raise InputError(f"{path}: lists {photo.file_name} twice")
        listed = list(frames)
        try:
            same = same_photos(*(_numbered(names) for names in (listed, [printable(each) for each in inputs])))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        if not same:
            raise InputError(f"{path}: lists none of the inputs; its images are {some(listed, 3)}")
        image_ids = {inputs[j]: frames[listed[i]] for i, j in same.items()}
        if unlisted := [each.name for each in inputs if each not in image_ids]:
            log.warning(f"{path}: does not list {len(unlisted):,} inputs, which get no poses: {some(unlisted, 3)}")
        if file.left_out:
            log.warning(f"{path}: left out {file.left_out:,} annotations that are crowds or have no box")
        return cls(path, file, image_ids)

    def of(self, source: Path, rgb: Array, frame: int | None = None) -> Array:
        """The boxes for a photo or a video's frame, in its upright pixels `rgb`."""
        if (image_id := self.image_ids.get(source, {}).get(frame)) not in self.file.boxes:
            return _NONE
        photo, boxes, size = self.file.photos[image_id], self.file.boxes[image_id], (rgb.shape[1], rgb.shape[0])
        recorded = (photo.width, photo.height) if min(photo.width, photo.height) > 0 else None
        if frame is None and (orientation := exif_orientation(source)) != 1:
            stored = image_size(source, upright=False)
            if self.file.info.source is None and (recorded is None or stored == size):
                raise InputError(
                    f"{source}: has an EXIF rotation, and {self.path} does not tell whether it was applied"
                )
            if self.file.info.pixels == "stored" if self.file.info.source else recorded == stored:
                boxes, size = orient_boxes(boxes, stored, orientation), stored
        if recorded not in (None, size):
            raise InputError(
                f"{source}: is {size[0]} x {size[1]} pixels, but its boxes in {self.path} are for "
                f"{photo.width} x {photo.height}"
            )
        return boxes


def _numbered(names: Sequence[str]) -> dict[int, Photo]:
    return {i: Photo(i, name) for i, name in enumerate(names)}
