"""Labelled photos in memory: what every label reader returns."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from awapose_ext.poses import Array, Poses
from awapose_ext.skeletons import Skeleton


class Photo(msgspec.Struct, frozen=True, omit_defaults=True):
    """One entry of a COCO file's `images`. `file_name` uses forward slashes; a size of 0 is unknown."""

    id: int
    file_name: str
    width: int = 0
    height: int = 0
    species: str = ""


class Info(msgspec.Struct, frozen=True):
    """What a COCO file of ours says about itself in `info`. Other people's files get the defaults.

    Attributes:
        source: 'awa' or 'custom' for prepared labels, 'predictions' for a poses.json.
        image_root: The absolute folder that file names are relative to.
        image_root_relative: The same folder from the label file's own, which still holds after both have moved.
        label_files: What the labels were prepared from, from the prepared folder.
        own_skeleton: Set if the skeleton's relations are the user's own, and not from the labels.
        pixels: Whether coordinates refer to the 'stored' pixels, or to the photo turned 'upright' by its EXIF tag.
        boxes: Whether boxes were 'given' with the labels, 'derived' from their keypoints, or some of each.
        folds: How the photos were split: 'disjoint' or 'authors' for AwA-Pose, 'given' or 'random' for own data.
        label_ids: In predictions, whether annotation ids are those of the labels. None where that is not known.
    """

    source: str | None = None
    image_root: str | None = None
    pixels: Literal["stored", "upright"] = "stored"
    boxes: Literal["given", "derived", "mixed"] = "given"
    synthetic: bool = False
    folds: str | None = None
    seed: int | None = None
    protocol: str | None = None
    fold: int | None = None
    split: str | None = None
    label_ids: bool | None = None
    image_root_relative: str | None = None
    label_files: tuple[str, ...] | None = None
    own_skeleton: bool | None = None


@dataclass(frozen=True, eq=False)
class Labels:
    """Photos by id, and the poses on them.

    `poses.scores` is COCO's visibility: 0 unlabelled, 1 occluded, 2 visible. An animal may have a box and no labelled
    point. `poses.pose_scores` is 1, or 0 for a box around a crowd.
    """

    photos: dict[int, Photo]
    poses: Poses
    skeleton: Skeleton
    info: Info = field(default_factory=Info)

    @property
    def image_root(self) -> Path | None:
        return None if self.info.image_root is None else Path(self.info.image_root)

    @property
    def posed(self) -> Array:
        """(N,) whether each animal has a labelled point."""
        return self.poses.scores.any(axis=1)

    @property
    def species(self) -> list[str]:
        """The species of each pose."""
        return [self.photos[i].species for i in self.poses.image_ids.tolist()]

    @property
    def photo_sizes(self) -> Array:
        """(N, 2) width and height of each pose's photo."""
        photos = [self.photos[i] for i in self.poses.image_ids.tolist()]
        return np.array([(photo.width, photo.height) for photo in photos], np.float64).reshape(-1, 2)

    def subset(self, photo_ids: Iterable[int]) -> Labels:
        """Those photos and their poses, with ids and order unchanged."""
        wanted = set(photo_ids)
        photos = {i: photo for i, photo in self.photos.items() if i in wanted}
        return replace(self, photos=photos, poses=self.poses[np.isin(self.poses.image_ids, list(photos))])

    def with_info(self, **changes: object) -> Labels:
        return replace(self, info=msgspec.structs.replace(self.info, **changes))
