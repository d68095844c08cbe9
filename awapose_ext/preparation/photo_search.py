"""Where the photos of a label file are, and which way up the labels take them."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Literal

from awapose_ext.errors import InputError, some
from awapose_ext.formats.images import exif_orientation, image_size
from awapose_ext.formats.labels import Photo

Pixels = Literal["stored", "upright"]


def find_photos(label_file: Path, names: Sequence[str], images: Path | None) -> tuple[Path, dict[str, Path]]:
    """The one folder that holds the most of the named photos, and the absolute paths of those.

    Folders at the front of the names are dropped only if no photo is found with them, and while names stay distinct.
    """
    label_file = label_file.parent.resolve() / label_file.name
    here = label_file.parent
    bases = [images.resolve()] if images else [here, *here.parents[:2]]
    # CVAT and COCO call the labels person_keypoints_<subset>.json, and the photos' folder <subset>.
    subsets = ("", label_file.stem, re.sub(r"^(person_keypoints|instances)_", "", label_file.stem), here.name)
    inners = ("", "images", "data")
    folders = dict.fromkeys(base / inner / subset for base in bases for inner in inners for subset in subsets)
    parts = {name: PurePosixPath(name).parts for name in names}
    for dropped in range(max(map(len, parts.values()), default=0)):
        short = {name: PurePosixPath(*own[min(dropped, len(own) - 1) :]) for name, own in parts.items()}
        if len(set(short.values())) < len(set(parts.values())):
            break
        best: tuple[Path, dict[str, Path]] = bases[0], {}
        for folder in filter(os.path.isdir, folders):
            paths = {name: Path(os.path.normpath(folder / tail)) for name, tail in short.items()}
            found = {name: path for name, path in paths.items() if os.path.isfile(path)}  # noqa: PTH113 (never raises)
            if len(found) == len(parts):
                return folder, found
            if len(found) > len(best[1]):
                best = folder, found
        if best[1]:
            return best
    return bases[0], {}


def measure(photos: Mapping[Path, Photo], pixels: Pixels | None) -> tuple[Pixels, dict[Path, tuple[int, int]]]:
    """Whether labels refer to stored or upright pixels, and each photo's width and height in that frame.

    It matters only for photos with an EXIF orientation. A recorded size that fits just one way settles it.
    """
    stored = {path: image_size(path, upright=False) for path in photos}
    turned = {path: image_size(path) for path in photos if exif_orientation(path) != 1}
    recorded = {path: (photo.width, photo.height) for path, photo in photos.items() if photo.width and photo.height}
    frames: dict[Pixels, dict[Path, tuple[int, int]]] = {"stored": stored, "upright": stored | turned}
    if pixels is None:
        telling = [path for path in turned if turned[path] != stored[path]]
        fitting = [frame for frame, sizes in frames.items() if any(recorded.get(p) == sizes[p] for p in telling)]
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
    sizes = frames[pixels]
    if wrong := [path for path, size in recorded.items() if size != sizes[path]]:
        (width, height), (labelled_width, labelled_height) = sizes[wrong[0]], recorded[wrong[0]]
        raise InputError(
            f"{wrong[0]}: is {width} x {height} pixels, but was labelled at {labelled_width} x {labelled_height} "
            f"({len(wrong):,} photos differ); use the photos that were labelled, neither resized nor turned"
        )
    return pixels, sizes
