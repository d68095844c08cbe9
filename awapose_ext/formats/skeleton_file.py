"""A skeleton as JSON, with every relation given by keypoint name."""

from dataclasses import asdict
from pathlib import Path

import msgspec

from awapose_ext.errors import InputError, some
from awapose_ext.formats.editable import encode_editable, read_editable
from awapose_ext.formats.labels import Labels
from awapose_ext.skeletons import BUILT_IN, Skeleton

VERSION = 1
SKELETON_FILE = "skeleton.json"


class _File(msgspec.Struct, forbid_unknown_fields=True):
    keypoints: tuple[str, ...]
    name: str | None = None
    flip_pairs: tuple[tuple[str, str], ...] = ()
    edges: tuple[tuple[str, str], ...] = ()
    upper_body: tuple[str, ...] = ()
    sigmas: tuple[float, ...] = ()


def read_skeleton(path: Path) -> Skeleton:
    """Only `keypoints` is required. The name defaults to the file's."""
    file: _File = read_editable(path, _File, VERSION, "skeleton file")
    name = path.stem if file.name is None else file.name
    try:
        return Skeleton(name, file.keypoints, file.flip_pairs, file.edges, file.upper_body, file.sigmas)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def encode_skeleton(skeleton: Skeleton) -> bytes:
    return encode_editable(asdict(skeleton), VERSION)


def load_skeleton(name_or_path: str | Path) -> Skeleton:
    """A built-in skeleton by its name, or else a skeleton file."""
    if name_or_path in BUILT_IN:
        return BUILT_IN[str(name_or_path)]
    if not Path(name_or_path).exists():
        raise InputError(f"{name_or_path}: is neither a skeleton file nor one of {', '.join(BUILT_IN)}")
    return read_skeleton(Path(name_or_path))


def fit_skeleton(given: Skeleton, keypoints: tuple[str, ...], source: object) -> Skeleton:
    """A user's skeleton, with its keypoints in the order of the labels'."""
    if differing := sorted(set(given.keypoints) ^ set(keypoints)):
        raise InputError(
            f"{source}: its keypoints are not the labels' ({some(map(repr, differing))} differ). "
            "A skeleton file sets sigmas, edges and flip pairs; to change the keypoints, change the labels."
        )
    return given.select(keypoints)


def edited_skeleton(label_file: Path, labels: Labels) -> tuple[Skeleton, Path]:
    """The labels' skeleton and its file. After `prepare custom` it is skeleton.json, which users may edit."""
    if labels.info.source == "custom" and (edited := label_file.with_name(SKELETON_FILE)).is_file():
        return fit_skeleton(read_skeleton(edited), labels.skeleton.keypoints, edited), edited
    return labels.skeleton, label_file
