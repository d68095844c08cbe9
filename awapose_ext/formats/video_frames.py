"""The frames that a label file names by their video and number."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path, PurePosixPath

from awapose_ext.errors import InputError
from awapose_ext.formats.images import IMAGE_SUFFIXES, pixel_hash, write_image
from awapose_ext.formats.labels import Photo
from awapose_ext.formats.recording import Frame
from awapose_ext.formats.recordings import open_recording
from awapose_ext.poses import Array


def frame_name(video: str, number: int) -> str:
    """As in a DeepLabCut project."""
    return f"labeled-data/{video}/img{number:06d}.png"


def plain_name(name: str) -> str:
    """A video's or a photo's name, made safe as part of a path."""
    return re.sub(r"[^\w-]", "_", name)[:60] or "video"


def keep_frame(folder: Path, stem: str, suffix: str, rgb: Array) -> Path:
    """Write it under a name that has its pixels' hash, so that it can replace no other frame."""
    if not (path := folder.resolve() / f"{plain_name(stem[-60:])}_{pixel_hash(rgb)[:8]}{suffix}").is_file():
        write_image(path, rgb)
    return path


class FrameSources:
    """`frames` has, by photo id, what decodes that frame. Called in order, they decode each video only once."""

    def __init__(self, label_file: Path, images: Path | None = None) -> None:
        self.label_file, self.images = label_file, images
        self.frames: dict[int, Callable[[], Array]] = {}
        self._stems: dict[str, str] = {}
        self._open: tuple[Path, int, Iterator[Frame]] | None = None
        self._numbers: dict[str, set[int]] = {}

    def stem(self, video: str) -> str:
        """A name for the video that no other of the label file has."""
        if video not in self._stems:
            stem = PurePosixPath(video.replace("\\", "/")).stem or "video"
            self._stems[video] = stem if stem not in self._stems.values() else f"{stem}_{len(self._stems) + 1}"
        return self._stems[video]

    def photo(self, image_id: int, video: str | Sequence[str], number: int) -> Photo:
        """`video` may also be a photo, or a list of them."""
        if not isinstance(video, str):
            if not 0 <= number < len(video):
                raise InputError(f"{self.label_file}: labels photo {number} of a list of {len(video):,}")
            return Photo(image_id, video[number].replace("\\", "/"))
        if number == 0 and Path(video).suffix.lower() in IMAGE_SUFFIXES - {".tif", ".tiff"}:
            return Photo(image_id, video.replace("\\", "/"))
        self._numbers.setdefault(video, set()).add(number)
        self.frames[image_id] = partial(self._decode, video, number)
        return Photo(image_id, frame_name(self.stem(video), number), video=self.stem(video))

    def find(self, video: str) -> Path:
        """Where it was, or the end of that path from `images`, the label file's folder or the one above."""
        parts, here = PurePosixPath(video.replace("\\", "/")).parts, self.label_file.parent.resolve()
        bases = [self.images] if self.images else [here, here / "videos", here.parent]
        places = (base.joinpath(*parts[start:]) for start in range(len(parts)) for base in bases)
        if (path := next(filter(os.path.isfile, places), None)) is None:
            raise InputError(f"{self.label_file}: its video {video} is missing; name its folder with --images")
        return path

    def _decode(self, video: str, number: int) -> Array:
        path = self.find(video)
        if self._open is None or self._open[0] != path or self._open[1] >= number:
            self._open = path, -1, open_recording(path).read(self._numbers[video])
        for frame in self._open[2]:
            if frame.number == number and frame.rgb is not None:
                self._open = path, number, self._open[2]
                return frame.rgb
        raise InputError(f"{path}: has no sound frame {number:,}, which {self.label_file} labels; is it another video?")
