"""Where things are in a JRDB download. `root` is the folder that holds `labels/` and `images/`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from awapose_ext.errors import InputError, some

PANORAMA_WIDTH = 3760
CAMERA_WIDTH = 752
HEIGHT = 480
CAMERAS = (0, 2, 4, 6, 8)
SPLITS = {
    # The paper describes its validation scenes without naming them: these are the most plausible reading.
    "paper": (
        "bytes-cafe-2019-02-07_0",
        "huang-2-2019-01-25_0",
        "huang-basement-2019-01-25_0",
        "huang-lane-2019-02-12_0",
        "jordan-hall-2019-04-22_0",
    ),
    "toolkit": (
        "clark-center-2019-02-28_1",
        "gates-ai-lab-2019-02-08_0",
        "huang-2-2019-01-25_0",
        "meyer-green-2019-03-16_0",
        "nvidia-aud-2019-04-18_0",
        "tressider-2019-03-16_1",
        "tressider-2019-04-26_2",
    ),
}


@dataclass(frozen=True)
class View:
    """One sequence as the stitched panorama (`camera` None) or as one camera sees it. Each has its own files."""

    sequence: str
    camera: int | None = None

    @classmethod
    def from_stem(cls, stem: str) -> View:
        match = re.fullmatch(r"(.+)_image([0-9])", stem)
        return cls(match[1], int(match[2])) if match else cls(stem)

    @property
    def stem(self) -> str:
        """The name of the view's label and prediction files, without `.json`."""
        return self.sequence if self.camera is None else f"{self.sequence}_image{self.camera}"

    @property
    def width(self) -> int:
        return PANORAMA_WIDTH if self.camera is None else CAMERA_WIDTH

    @property
    def cylinder(self) -> int | None:
        """The `width` that `geometry.cylinder` takes: None for a camera, whose image is flat."""
        return PANORAMA_WIDTH if self.camera is None else None

    @property
    def image_folder(self) -> str:
        """Relative to `images/`, as a label's `file_name` is."""
        return f"image_{'stitched' if self.camera is None else self.camera}/{self.sequence}"

    def file_name(self, image_id: int) -> str:
        """A frame's path relative to `images/`."""
        return f"{self.image_folder}/{image_id - 1:06d}.jpg"


def frame_id(name: str) -> int | None:
    """The image id of a frame's file name, which is its number plus one. None for any other name."""
    match = re.fullmatch(r"([0-9]{1,9})\.(jpe?g|png)", name, re.IGNORECASE)
    return int(match[1]) + 1 if match else None


def _pose_folder(root: Path, cameras: bool) -> Path:
    return root / "labels" / ("labels_2d_pose_coco" if cameras else "labels_2d_pose_stitched_coco")


def pose_file(root: Path, view: View) -> Path:
    """Where the view's pose labels are, if it has any."""
    return _pose_folder(root, view.camera is not None) / f"{view.stem}.json"


def box_files(root: Path, view: View) -> list[Path]:
    """Where the view's box labels may be: in an older download, then in a newer one."""
    kind = "_stitched" if view.camera is None else ""
    return [root / "labels" / f"labels_2d{age}{kind}" / f"{view.stem}.json" for age in ("", "_activity_social")]


def box_file(root: Path, view: View) -> Path | None:
    """The view's box labels, or None if the download has none."""
    return next((path for path in box_files(root, view) if path.is_file()), None)


def _sorted(views: Iterable[View]) -> list[View]:
    return sorted((view for view in views if not view.sequence.startswith(".")), key=lambda view: view.stem)


def labelled_views(root: Path, cameras: bool = False) -> list[View]:
    """The panoramas, or the cameras, that have pose labels, by name. There is at least one."""
    folder = _pose_folder(root, cameras)
    views = [View.from_stem(path.stem) for path in folder.glob("*.json")]
    if found := _sorted(view for view in views if (view.camera is not None) == cameras):
        return found
    raise InputError(f"{folder}: no pose labels there; give the JRDB folder that holds labels/")


def image_views(root: Path, cameras: bool = False) -> list[View]:
    """The panoramas, or the cameras, that have a folder of images, by name. There is at least one."""
    folders = {camera: root / "images" / View("", camera).image_folder for camera in (CAMERAS if cameras else [None])}
    views = (View(path.name, camera) for camera, folder in folders.items() for path in folder.glob("*/"))
    if found := _sorted(views):
        return found
    raise InputError(f"{next(iter(folders.values()))}: no sequences there; give the JRDB folder that holds images/")


def list_frames(root: Path, view: View) -> dict[int, Path]:
    """The view's images on disk by image id, ascending. Files that are not named like frames are passed over."""
    folder = root / "images" / view.image_folder
    frames: dict[int, Path] = {}
    for path in sorted(folder.glob("*")):
        if (image_id := frame_id(path.name)) is not None and frames.setdefault(image_id, path) != path:
            raise InputError(f"{folder}: {frames[image_id].name} and {path.name} are the same frame; remove one")
    if not frames:
        raise InputError(f"{folder}: no frames there; expected 000000.jpg, 000001.jpg and so on")
    return dict(sorted(frames.items()))


def resolve_sequences(names: str | Sequence[str]) -> list[str]:
    """Sequence names, each once, from names and named splits in any mix."""
    names = [names] if isinstance(names, str) else names
    return list(dict.fromkeys(sequence for name in names for sequence in SPLITS.get(name, [name])))


def select_views(views: Sequence[View], names: str | Sequence[str] | None, source: object) -> list[View]:
    """Those of `views` that sequence names, file stems or named splits pick; all for None. `source` is for errors."""
    if names is None:
        return list(views)
    wanted = resolve_sequences(names)
    known = {name for view in views for name in (view.sequence, view.stem)}
    if unknown := [name for name in wanted if name not in known]:
        raise InputError(
            f"{source}: has no sequence {some(unknown)}; name a split ({', '.join(SPLITS)}) that it holds, "
            f"or some of {some(dict.fromkeys(view.sequence for view in views))}"
        )
    return [view for view in views if view.sequence in wanted or view.stem in wanted]
