"""Labelled photos in memory: what every label reader returns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from awapose_ext.poses import Array, Poses
from awapose_ext.skeletons import Skeleton


class Photo(msgspec.Struct, frozen=True, omit_defaults=True):
    """One entry of a COCO file's `images`. `file_name` uses forward slashes; a size of 0 is unknown.

    Attributes:
        video: The recording that it is a frame of, where the labels say.
        pixel_hash: In prepared labels, what the photo is known by after it has been moved or renamed.
        bits: For a file of 16 bits, how many of them its recording uses.
        trained_on: In predictions, whether the model was trained on this photo.
        model_labelled: Whether its labels are a model's predictions.
        time, lost: For a video's frame, its seconds from the first, and whether it could not be decoded.
    """

    id: int
    file_name: str
    width: int = 0
    height: int = 0
    species: str = ""
    video: str = ""
    pixel_hash: str = ""
    bits: int = 0
    trained_on: bool = False
    time: float | None = None
    lost: bool = False
    model_labelled: bool = False

    def with_(self, **changes: object) -> Photo:
        return msgspec.structs.replace(self, **changes)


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
        folds: How the photos were split: 'disjoint' or 'authors' for AwA-Pose, and for own data 'given',
            'videos' or 'random'.
        former: The split of each photo that an earlier preparation of the folder had, by its `pixel_hash`.
        label_ids: In predictions, whether annotation ids are those of the labels. None where that is not known.
        video, fps, panorama: The recording's path and frame rate, and whether its left and right edges meet.
        least_confidence: Set where every frame has one pose, animal or not. A pose with less is taken for none.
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
    former: dict[str, str] | None = None
    video: str | None = None
    fps: float | None = None
    panorama: bool | None = None
    least_confidence: float | None = None
    smoothed: bool | None = None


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

    def with_skeleton(self, skeleton: Skeleton) -> Labels:
        """That skeleton's keypoints, picked by name. Those that these labels lack are unlabelled."""
        order = [self.skeleton.index.get(name, -1) for name in skeleton.keypoints]
        points, scores = (
            np.pad(self.poses.keypoints, ((0, 0), (0, 1), (0, 0))),
            np.pad(self.poses.scores, ((0, 0), (0, 1))),
        )
        return replace(
            self, skeleton=skeleton, poses=self.poses.with_(keypoints=points[:, order], scores=scores[:, order])
        )

    def with_info(self, **changes: object) -> Labels:
        return replace(self, info=msgspec.structs.replace(self.info, **changes))


def as_labelled(poses: Poses) -> Poses:
    """With a visibility of 0, 1 or 2, and (0, 0) for an unlabelled point, which tools also write as NaN or (-1, -1)."""
    x, y = poses.keypoints[..., 0], poses.keypoints[..., 1]
    labelled = (poses.scores > 0) & np.isfinite(x + y) & ((x != -1) | (y != -1))
    return poses.with_(
        keypoints=np.where(labelled[..., None], poses.keypoints, 0),
        scores=np.where(labelled, np.where(poses.scores == 1, 1, 2), 0),
    )


@dataclass(frozen=True, eq=False)
class LabelFile:
    """What one of a user's label files holds.

    Attributes:
        subset: The name that the file itself gives these photos, such as 'Train'. None leaves it to the file's name.
        frames: By photo id, what gives the (H, W, 3) RGB pixels of a photo, if it is no file of its own.
        own_frames: Whether `frames` come first, even where a file has the photo's name.
    """

    path: Path
    labels: Labels
    subset: str | None = None
    frames: Mapping[int, Callable[[], Array]] = field(default_factory=dict)
    own_frames: bool = False
