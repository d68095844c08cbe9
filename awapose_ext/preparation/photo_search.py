"""Where the photos of a label file are."""

import logging
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from awapose_ext.errors import InputError, some
from awapose_ext.formats.dlc_project import FOLDER as VIDEO_FOLDERS
from awapose_ext.preparation.splits import name_words

log = logging.getLogger(__name__)

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
"""Label Studio puts it in front of an uploaded file's name."""
_FRAME_NAME = re.compile(r"(?i)(img|image|frame)?[-_ ]?[0-9]+\.\w+")
"""A name that every video's folder may have."""
_PLAIN_FOLDERS = {"images", "imgs", "img", "frames", "photos", "pictures", "data"}


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class _Disk:
    """Finds names that differ from the disk's in letter case or Unicode form, as those from Windows and macOS do."""

    def __init__(self) -> None:
        self._listings: dict[str, dict[str, list[str]]] = {}

    def _listing(self, folder: str) -> dict[str, list[str]]:
        if folder not in self._listings:
            names = self._listings.setdefault(folder, {})
            for name in os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else ():  # noqa: PTH112, PTH208
                names.setdefault(_folded(name), []).append(name)
        return self._listings[folder]

    def find(self, folder: str, parts: Sequence[str]) -> str | None:
        for part in parts:
            if part in ("/", ".."):
                folder = os.path.normpath(os.path.join(folder, part))  # noqa: PTH118
                continue
            listing = self._listing(folder)
            alike = listing.get(_folded(part)) or listing.get(_folded(_UPLOAD_PREFIX.sub("", part)))
            if not alike:
                return None
            if len(alike) > 1 and part not in alike:
                raise InputError(f"{folder}: {part} could be {' or '.join(alike)}; spell it as on the disk")
            folder = f"{folder.rstrip('/')}/{part if part in alike else alike[0]}"
        return folder if os.path.isfile(folder) else None  # noqa: PTH113 (never raises)


def _folders(label_file: Path, subset: str | None, images: Path | None) -> Iterator[Path]:
    here = label_file.parent
    # CVAT and COCO call the labels person_keypoints_<subset>.json, and Roboflow <subset>_annotations.coco.json.
    own = re.sub(r"^(person_keypoints|instances)_|[-_.]?(annotations|labels)?(\.coco)?$", "", label_file.stem)
    subsets = (subset or "", "", label_file.stem, own, here.name, *name_words(label_file.stem))
    for base in [images.resolve()] if images else [here, *here.parents[:2]]:
        yield from (base / inner / name for inner in ("", "images", "data") for name in subsets)


def find_photos(
    label_file: Path, names: Sequence[str], images: Path | None, subset: str | None = None
) -> tuple[Path, dict[str, Path]]:
    """The one folder that holds the most of the named photos, and the absolute paths of those.

    Folders at the front of the names are dropped only if no photo is found with them, and while names stay distinct.
    """
    label_file, disk = label_file.parent.resolve() / label_file.name, _Disk()
    folders = list(dict.fromkeys(_folders(label_file, subset, images)))
    parts = {name: PurePosixPath(name).parts for name in names}
    best: tuple[Path, dict[str, str]] = images.resolve() if images else label_file.parent, {}
    for dropped in range(max(map(len, parts.values()), default=0)):
        short = {name: own[min(dropped, len(own) - 1) :] for name, own in parts.items()}
        if best[1] or len(set(short.values())) < len(set(parts.values())):
            break
        for folder in filter(os.path.isdir, folders):
            found = {name: path for name, tail in short.items() if (path := disk.find(str(folder), tail))}
            if len(found) > len(best[1]):
                best = folder, found
            if len(found) == len(parts):
                break
    paths = {name: Path(path) for name, path in best[1].items()}
    _check_same_video(label_file, paths)
    return best[0], paths


def _check_same_video(label_file: Path, paths: dict[str, Path]) -> None:
    """Frames are named alike in every video, so only their folder says whose they are."""
    beside = label_file.parent.name if label_file.parent.parent.name == VIDEO_FOLDERS else ""
    pairs: dict[tuple[str, Path], list[str]] = defaultdict(list)
    for name, path in paths.items():
        *folders, last = name.split("/")
        named = folders[-1] if folders else beside
        is_frame = beside or VIDEO_FOLDERS in folders or _FRAME_NAME.fullmatch(last)
        if is_frame and _folded(named) not in ("", ".", "..", *_PLAIN_FOLDERS, _folded(path.parent.name)):
            pairs[named, path.parent].append(last)
    for (named, folder), own in pairs.items():
        message = f"{label_file}: labels the frames of {named!r}, but {some(own, 2)} were found in {folder}"
        is_other = folder.parent.name == VIDEO_FOLDERS or folder.with_name(named).is_dir()
        if is_other or not (folder == label_file.parent or _folded(folder.name) in _PLAIN_FOLDERS):
            raise InputError(f"{message}, which may be another video's. If they are the same, rename it to {named!r}")
        log.warning("Warning: %s. Check in labels.jpg that they are the same frames.", message)
