"""The one object for a label file that is in use: where its photos are, how they are turned, its skeleton and boxes."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from awapose_ext.errors import InputError
from awapose_ext.formats.coco import read_labels
from awapose_ext.formats.images import read_image
from awapose_ext.formats.labels import Labels
from awapose_ext.formats.ledger import sample_hash
from awapose_ext.formats.skeleton_file import edited_skeleton
from awapose_ext.geometry.boxes import has_area
from awapose_ext.poses import Array, Poses
from awapose_ext.preparation.photo_search import find_photos
from awapose_ext.skeletons import Skeleton


@dataclass(frozen=True, eq=False)
class PreparedSet:
    """Labels and the file that they are from. `images` is the user's word for where the photos are."""

    path: Path
    labels: Labels
    images: Path | None = None

    @classmethod
    def open(cls, path: Path, images: Path | None = None) -> PreparedSet:
        labels = read_labels(path, with_boxes=True)
        return cls(path, replace(labels, skeleton=edited_skeleton(path, labels)[0]), images)

    @classmethod
    def near_photos(cls, path: Path, labels: Labels) -> PreparedSet:
        """For any COCO file: if it does not say where its photos are, they are looked for around it."""
        names = [photo.file_name for photo in labels.photos.values()]
        return cls(
            path, labels, None if labels.image_root else find_photos(path, names[:: len(names) // 50 + 1], None)[0]
        )

    @property
    def skeleton(self) -> Skeleton:
        return self.labels.skeleton

    @cached_property
    def found_folder(self) -> Path | None:
        """Where the photos are as seen from the label file, or else where they were when it was written."""
        info, here = self.labels.info, self.path.resolve().parent
        near = None if info.image_root_relative is None else Path(os.path.normpath(here / info.image_root_relative))
        names = [photo.file_name for photo in self.labels.photos.values()]
        names = names[:: len(names) // 8 + 1]
        places = dict.fromkeys(filter(None, (near, self.labels.image_root or self.path.parent)))
        found = [place for place in places if any(os.path.isfile(place / name) for name in names)]  # noqa: PTH113
        for name in names if len(found) == 2 else ():
            if len({sample_hash(path) for place in found if (path := place / name).is_file()}) == 2:
                raise InputError(
                    f"{self.path}: its photos could be those in {found[0]} or in {found[1]}, and {name} differs "
                    "between them. Prepare again, or in training give `--cfg-options data.images=FOLDER`"
                )
        return found[0] if found else None

    @property
    def folder(self) -> Path:
        """The folder that file names start from."""
        if (folder := self.images or self.found_folder) is None or not folder.is_dir():
            raise InputError(
                f"{self.path}: its photos are not in {folder or self.labels.image_root or self.path.parent}. Move them "
                "along with the labels, prepare again, or in training give `--cfg-options data.images=FOLDER`"
            )
        return folder

    def read_photo(self, image_id: int) -> Array:
        """The (H, W, 3) RGB pixels that the labels refer to."""
        photo = self.labels.photos[image_id]
        return read_image(self.folder / photo.file_name, upright=self._upright, bits=photo.bits)

    @property
    def _upright(self) -> bool:
        return self.labels.info.pixels == "upright"

    def samples(self) -> dict[int, dict[str, Any]]:
        """By image id, the keys with which a training pipeline reads the photo, and how many animals it shows."""
        folder, animals = self.folder, Counter(self.labels.poses.image_ids.tolist())
        return {
            i: dict(
                img_path=str(folder / photo.file_name),
                labelled_size=(photo.width, photo.height),
                upright=self._upright,
                bits=photo.bits,
                animals=animals[i],
            )
            for i, photo in self.labels.photos.items()
        }

    def subjects(self, boxes: Literal["labels", "image"] = "labels") -> Poses:
        """The animals that have a box and a labelled point, in their boxes or with the whole photo for one."""
        poses = self.labels.poses
        if boxes == "image":
            if not _one_a_photo(poses[self.labels.posed]):
                raise InputError(
                    f"{self.path}: has photos of several animals, which whole images cannot tell apart; "
                    "give `--cfg-options data.boxes=labels`, and train with it too"
                )
            poses = poses.with_(boxes=[(0, 0, *size) for size in self.labels.photo_sizes])
        return poses[has_area(poses.boxes) & self.labels.posed]

    @property
    def best_boxes(self) -> Literal["labels", "image"]:
        """Whole images if no animal came with a box and each photo has one, since that is how a model will be used."""
        return "image" if self.labels.info.boxes == "derived" and _one_a_photo(self.labels.poses) else "labels"


def _one_a_photo(poses: Poses) -> bool:
    return len(set(poses.image_ids.tolist())) == len(poses)
