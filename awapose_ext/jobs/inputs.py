"""Which files `awapose predict` reads, and where their results go. No torch."""

import logging
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from awapose_ext.errors import InputError, some
from awapose_ext.formats.files import check_writable, printable
from awapose_ext.formats.frame_stack import is_stack
from awapose_ext.formats.images import IMAGE_SUFFIXES
from awapose_ext.formats.outputs import Outputs, recorded
from awapose_ext.formats.video_kinds import VIDEO_SUFFIXES
from awapose_ext.jobs.given_boxes import GivenBoxes
from awapose_ext.jobs.video_files import DEFAULT_FORMATS, SUMMARIES, VideoFiles

log = logging.getLogger(__name__)

_MARKER = ".awapose-drawn"
"""Lies in a folder of our pictures, so that a later run over a folder above it does not take them for input."""
_LITTER = {"__macosx", "@eadir", "$recycle.bin", "system volume information", "thumbs.db", "desktop.ini"}
_MAX_NAME_BYTES = 230


@dataclass(frozen=True)
class ImageInput:
    path: Path
    id: int
    name: str
    """The path from `Plan.image_root`."""
    drawn: Path | None


@dataclass(frozen=True)
class VideoInput:
    """`photos` are its frames, if `path` is a folder of them. `raw` takes the poses as they were before `retrack`."""

    path: Path
    name: str
    photos: tuple[Path, ...]
    files: VideoFiles
    raw: Path | None

    @property
    def results(self) -> list[Path]:
        return [*self.files.paths, *([self.raw] if self.raw else [])]


@dataclass(frozen=True)
class Plan:
    """`failures` has a message for each input that is already known to be unusable.

    `known_as` is what `outputs` calls each input.
    """

    images: list[ImageInput]
    videos: list[VideoInput]
    image_root: str
    poses_json: Path
    failures: list[str]
    boxes: GivenBoxes | None
    outputs: Outputs = field(compare=False)
    known_as: dict[Path, str]


def _natural(path: Path) -> tuple[list[str | int], str]:
    """Sorts frame2 before frame10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", path.name))], path.name


def _is_litter(path: Path) -> bool:
    return path.name.startswith(".") or path.name.casefold() in _LITTER


def _walk(top: Path, failures: list[str]) -> Iterator[Path]:
    """Every file below a folder, in order, through links but never round a loop of them."""
    pending, seen = [top], set()
    while pending:
        folder = pending.pop()
        if (real := folder.resolve()) in seen:
            continue
        seen.add(real)
        try:
            entries = sorted((path for path in folder.iterdir() if not _is_litter(path)), key=_natural)
            folders = {path: None for path in entries if path.is_dir()}
        except OSError as error:
            failures.append(f"{folder}: cannot be listed: {error.strerror}")
            continue
        if folder == top or not (folder / _MARKER).exists():
            yield from (path for path in entries if path not in folders)
            pending += reversed(folders)


def find_inputs(inputs: Sequence[Path], failures: list[str]) -> tuple[dict[Path, Path], dict[Path, Path]]:
    """The images and the videos, each with the folder that it was found under."""
    images: dict[Path, Path] = {}
    videos: dict[Path, Path] = {}
    others: Counter[str] = Counter()
    for given in inputs:
        if not given.exists():
            raise InputError(f"{given}: no such file or folder")
        top = Path(os.path.abspath(given))  # noqa: PTH100 - `resolve` would name results after a link's target
        for path in _walk(top, failures) if top.is_dir() else [top] * (not _is_litter(top)):
            suffix, anchor = path.suffix.lower(), top.parent if path == top else top
            if suffix in IMAGE_SUFFIXES | VIDEO_SUFFIXES:
                (images if suffix in IMAGE_SUFFIXES else videos).setdefault(path, anchor)
            elif path != top:
                others[suffix or "without an extension"] += 1
            else:
                failures.append(f"{given}: is not a kind of image or video that is read; convert it to JPEG or MP4")
    skipped = some(f"{count:,} {suffix}" for suffix, count in others.most_common())
    if not images and not videos:
        causes = "".join(f"; {cause}" for cause in [f"found only {skipped}"] * bool(others) + failures[:1])
        raise InputError(f"{some(inputs)}: no images (JPEG, PNG, TIFF, WebP, BMP) or videos{causes}")
    if others:
        log.info(f"Skipped files that are not images or videos: {skipped}")
    return images, videos


def find_images(inputs: Sequence[Path]) -> list[Path]:
    """The images among files and folders, for a job that cannot do without any of them."""
    failures: list[str] = []
    images, _ = find_inputs(inputs, failures)
    if failures or not images:
        raise InputError(failures[0] if failures else f"{some(inputs)}: no images there, only videos")
    return list(images)


def _common_root(anchors: dict[Path, Path]) -> Path:
    return Path(os.path.commonpath(set(anchors.values()) or ["."]))


def _distinct(choices: Sequence[Sequence[Path]], reserved: Sequence[str] = ()) -> list[Path]:
    """For each list of choices, the first that nothing else wants, even on a disk that ignores case; else a number."""
    choices = [
        [name.with_name(os.fsdecode(os.fsencode(name.name)[:_MAX_NAME_BYTES])) for name in names] for names in choices
    ]
    wanted = Counter([*reserved, *(key for names in choices for key in {str(name).casefold() for name in names})])
    chosen = []
    for names in choices:
        name, number = next((name for name in names if wanted[str(name).casefold()] == 1), None), 0
        while name is None:
            number += 1
            if (key := f"{names[-1]}_{number}").casefold() not in wanted:
                name, wanted[key.casefold()] = Path(key), 1
        chosen.append(name)
    return chosen


def _with_kind(path: Path) -> Path:
    return path.with_name(f"{path.stem}_{path.suffix[1:]}")


def _flat(path: Path) -> Path:
    return Path("_".join(path.parts))


def distinct_stems(found: dict[Path, Path], reserved: Sequence[str] = (), suffixes: Sequence[str] = ()) -> list[Path]:
    """A name for each file's results, from the folder that it was found under. No name plus a suffix is another."""
    root = _common_root(found)
    names = [path.relative_to(root) if path != root else Path(path.name) for path in found]
    choices = [(Path(name.stem), _flat(name.with_name(name.stem)), _flat(_with_kind(name))) for name in names]
    return _distinct(
        choices, [*reserved, *(f"{own}{suffix}".casefold() for each in choices for own in each for suffix in suffixes)]
    )


def mark_as_ours(folder: Path) -> None:
    check_writable(folder)
    (folder / _MARKER).touch()


def find_sources(
    inputs: Sequence[Path], failures: list[str], frames: bool
) -> tuple[dict[Path, Path], dict[Path, Path], dict[Path, tuple[Path, ...]]]:
    """`find_inputs`, with stacks among the videos. With `frames`, so is each folder of images: the third has those."""
    images, videos = find_inputs(inputs, failures)
    folders: dict[Path, list[Path]] = {}
    for path, anchor in list(images.items()):
        if is_stack(path):
            videos[path] = images.pop(path)
        elif frames:
            folders.setdefault(path.parent, []).append(path)
            videos[path.parent] = anchor if anchor != path.parent else anchor.parent
            del images[path]
    return images, videos, {folder: tuple(sorted(photos, key=_natural)) for folder, photos in folders.items()}


def plan_outputs(
    inputs: Sequence[Path],
    out: Path,
    *,
    draw: bool = False,
    frames: bool = False,
    formats: Collection[str] = DEFAULT_FORMATS,
    keep_raw: bool = False,
    boxes: Path | None = None,
    protected: Sequence[Path] = (),
    overwrite: bool = False,
) -> Plan:
    """Find the images and videos among files and folders, name their results, and check that `out` can take them.

    No result may replace an input, or one of the `protected` files. `boxes` is a COCO file with the inputs' boxes.
    `formats` are for a video's results, which always include its JSON.
    """
    failures: list[str] = []
    found_images, found_videos, folders = find_sources(inputs, failures, frames)
    drawn = out / "drawn"

    image_root = _common_root(found_images)
    names = [path.relative_to(image_root) for path in found_images]
    stems = _distinct([(name.with_name(name.stem), _with_kind(name)) for name in names])
    images = [
        ImageInput(path, i + 1, printable(name), drawn / f"{stem}.jpg" if draw else None)
        for i, (path, name, stem) in enumerate(zip(found_images, names, stems, strict=True))
    ]

    videos, video_root = [], _common_root(found_videos)
    for path, stem in zip(found_videos, distinct_stems(found_videos, ["poses"], [".raw"]), strict=True):
        files = VideoFiles.named(out, stem, {"json", *formats}, drawn / f"{stem}.mp4" if draw else None)
        raw = out / f"{stem}.raw.json" if keep_raw else None
        videos.append(VideoInput(path, printable(path.relative_to(video_root)), folders.get(path, ()), files, raw))

    sources = [*found_images, *found_videos]
    given = GivenBoxes.read(boxes, sources) if boxes else None
    reads, real = [*sources, *(photo for photos in folders.values() for photo in photos)], drawn.resolve()
    if draw and (inside := [path for path in sources if path.resolve().is_relative_to(real)]):
        raise InputError(f"{inside[0]}: is an input, in the folder that overlays overwrite; choose another --out")
    known = {path: recorded(folders.get(path, [path])[0], out) for path in sources}
    results = {out / "poses.json": [known[image.path] for image in images]} if images else {}
    results |= {path: [known[video.path]] for video in videos for path in video.results}
    results |= {image.drawn: [known[image.path]] for image in images if image.drawn}
    outputs = Outputs(out, results, overwrite=overwrite, reads=[*reads, *protected, *([boxes] if boxes else [])])
    for folder in [drawn] * draw + [out / SUMMARIES] * bool(videos):
        mark_as_ours(folder)
    return Plan(images, videos, printable(image_root), out / "poses.json", failures, given, outputs, known)
