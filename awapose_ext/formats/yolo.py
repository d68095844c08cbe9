"""Ultralytics YOLO pose: a YAML file that names folders of photos, and a text file of fractions for each photo.

sleap-io finds no labels in Ultralytics' own layout (images/train beside labels/train), and drops the boxes.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from awapose_ext.errors import InputError, naming, some
from awapose_ext.formats.coco_schema import check_crowding
from awapose_ext.formats.files import conform, read_text
from awapose_ext.formats.images import IMAGE_SUFFIXES, image_size
from awapose_ext.formats.labels import Info, LabelFile, Labels, Photo, as_labelled
from awapose_ext.limits import MAX_KEYPOINTS
from awapose_ext.poses import Array, Poses
from awapose_ext.skeletons import Skeleton
from awapose_ext.skeletons.sides import is_right

_Places = str | list[str]
_LARGEST_FRACTION = 2


class _Config(msgspec.Struct):
    """`node_names` and `skeleton` are sleap-io's additions."""

    kpt_shape: tuple[int, int]
    path: str = ""
    train: _Places = ""
    val: _Places = ""
    test: _Places = ""
    names: dict[int, str] | list[str] | str = ""
    kpt_names: dict[str, list[str]] | list[str] = []
    node_names: list[str] = []
    flip_idx: list[int] | str = ""
    skeleton: list[tuple[int, int]] | Literal[""] = ""


def _skeleton(config: _Config, species: dict[int, str], names: Sequence[str]) -> Skeleton:
    count, numbers = config.kpt_shape
    if not 0 < count <= MAX_KEYPOINTS or numbers not in (2, 3):
        raise InputError(f"`kpt_shape` is {list(config.kpt_shape)}; expected [keypoints, 2] or [keypoints, 3]")
    own = next(iter(config.kpt_names.values()), []) if isinstance(config.kpt_names, dict) else config.kpt_names
    names = tuple(own or config.node_names or names or map(str, range(count)))
    mirror = config.flip_idx if isinstance(config.flip_idx, list) and config.flip_idx else list(range(count))
    if len(names) != count or sorted(mirror) != list(range(count)):
        raise InputError(f"its {count} keypoints need one name each, and one place each in `flip_idx`")
    pairs = [(names[i], names[j]) for i, j in enumerate(mirror) if i < j]
    edges = tuple((names[a], names[b]) for a, b in config.skeleton or () if 0 <= min(a, b) <= max(a, b) < count)
    name = (len(species) == 1 and next(iter(species.values()))) or "animal"
    return Skeleton(name, names, tuple((b, a) if is_right(a) else (a, b) for a, b in pairs), edges)


def _photos(places: _Places, config: _Config, path: Path) -> list[Path]:
    """`path:` is often another machine's, and Roboflow starts each folder with a ../ that Ultralytics ignores."""
    here, found = path.parent.absolute(), []
    root = config.path.replace("\\", "/")
    for place in filter(None, [places] if isinstance(places, str) else places):
        place = place.replace("\\", "/")
        bases = (here / root, here, here.parent / root, here / Path(root).name)
        options = [base / each for each in (place, place.removeprefix("../")) for base in bases]
        if (own := next(filter(os.path.exists, options), None)) is None:
            if places is config.test and places not in (config.train, config.val):
                continue  # exports name a test folder whether or not there is one
            raise InputError(f"{path}: names {place}, which is not there; correct its `path`")
        if own.is_dir():
            found += sorted(p for p in own.rglob("[!.]*") if p.suffix.lower() in IMAGE_SUFFIXES)
        else:
            found += [own.parent / line.strip() for line in read_text(own).splitlines() if line.strip()]
    return [Path(os.path.normpath(photo)) for photo in found]


def _label_file(photo: Path) -> Path:
    before, found, after = str(photo).rpartition("/images/")
    return Path(f"{before}/labels/{after}" if found else after).with_suffix(".txt")


def _rows(path: Path, width: int) -> list[list[float]]:
    rows = []
    for number, line in enumerate(read_text(path).splitlines() if path.is_file() else (), 1):
        try:
            row = [float(word) for word in line.split()]
        except ValueError:
            raise InputError(f"{path}: line {number} has something else than numbers with decimal points") from None
        if len(row) not in (0, 5, width):
            raise InputError(f"{path}: line {number} has {len(row)} numbers; `kpt_shape` calls for {width}")
        if any(abs(value) > _LARGEST_FRACTION for value in row[1:5]):
            raise InputError(f"{path}: line {number} has a box in pixels; expected fractions of the photo")
        rows += [row + [0] * (width - len(row))] if row else []
    return rows


def _poses(table: Array, size: Array, image_ids: list[int], shape: tuple[int, int]) -> Poses:
    points = table[:, 5:].reshape(len(table), *shape)
    visible = points[..., 2] if shape[1] == 3 else 2 * ((points >= 0).all(axis=-1) & points.any(axis=-1))
    centres, halves = table[:, 1:3] * size, table[:, 3:5] * size / 2
    boxes = np.hstack([centres - halves, centres + halves])
    return as_labelled(Poses.of(points[..., :2] * size[:, None], visible, boxes=boxes, image_ids=image_ids))


def read_yolo(content: object, path: Path, names: Sequence[str] = ()) -> list[LabelFile]:
    """One for each split. `names` serve for keypoints that the file only counts."""
    config: _Config = conform(content, _Config, path, "a YOLO pose data set's YAML file")
    species = (
        config.names
        if isinstance(config.names, dict)
        else dict(enumerate(config.names if isinstance(config.names, list) else ()))
    )
    with naming(path):
        skeleton = _skeleton(config, species, names)
    splits = {name: _photos(getattr(config, name), config, path) for name in ("train", "val", "test")}
    if splits["test"] == splits["val"]:
        splits["test"] = []
    if splits["val"] == splits["train"]:  # how a set without a split is written, since Ultralytics demands both
        splits = {"train" if splits["test"] else "": splits["train"], "test": splits["test"]}
    files, width = [], 5 + config.kpt_shape[0] * config.kpt_shape[1]
    for subset, paths in ((name, own) for name, own in splits.items() if own):
        photos, rows, image_ids = {}, [], []
        for i, photo in enumerate(paths, 1):
            own = _rows(_label_file(photo), width)
            kind = species.get(own[0][0], skeleton.name) if own else skeleton.name  # type: ignore[call-overload]
            photos[i] = Photo(i, str(photo), *(image_size(photo) if own and photo.is_file() else (0, 0)), kind)
            rows += own
            image_ids += [i] * len(own)
        check_crowding(image_ids, path)
        size = np.reshape([(photos[i].width or 1, photos[i].height or 1) for i in image_ids], (-1, 2))
        poses = _poses(np.reshape(rows, (-1, width)), size, image_ids, config.kpt_shape)
        files.append(LabelFile(path, Labels(photos, poses, skeleton, Info("yolo", pixels="upright")), subset))
    if not any(len(file.labels.poses) for file in files):
        examples = [_label_file(own[0]) for own in splits.values() if own]
        raise InputError(f"{path}: its photos have no labels; expected them in files such as {some(examples, 1)}")
    return files
