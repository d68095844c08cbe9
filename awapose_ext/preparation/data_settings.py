"""The `data` block of a config: what its keys mean, and which labels they pick."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from awapose_ext.errors import InputError
from awapose_ext.formats import jrdb_layout, jrdb_poses
from awapose_ext.formats.jrdb_layout import View
from awapose_ext.preparation.prepared_set import PreparedSet

T = TypeVar("T")
Positive = Annotated[int, msgspec.Meta(ge=1)]
FRAMES_PER_VIEW = 10**9 + 1
"""A JRDB sample's `img_id` is its view's position times this, plus its image id, which starts again in each view."""


def checked(settings: Mapping[str, Any] | None, schema: type[T], name: str) -> T:
    """A config block as its schema. A misspelt key is an error, not a setting that does nothing."""
    try:
        return msgspec.convert(dict(settings or {}), schema)
    except msgspec.ValidationError as error:
        keys = ", ".join(field.name for field in msgspec.structs.fields(schema))  # type: ignore[arg-type]
        raise InputError(f"config setting `{name}`: {error}. Its keys are {keys}.") from None


class PreparedData(msgspec.Struct, forbid_unknown_fields=True):
    """A folder that `awapose prepare` wrote.

    Attributes:
        protocol: With `fold`, AwA-Pose's subfolder. None for a folder that holds the splits itself.
        images: The photos' folder, if they have moved since `prepare`.
        boxes: Crop to the 'labels' boxes, or take the whole 'image'. For 'auto', see `PreparedSet.best_boxes`.
        flip: Whether training mirrors photos. By default it does if the skeleton has flip pairs.
        rotation: Whether training turns animals as its pipeline says, or by 'any' angle. 'auto' goes by the labels.
        train, val, test: A label file to use for that split in place of the folder's.
    """

    root: str = ""
    protocol: Literal["seen", "unseen"] | None = None
    fold: Positive = 1
    images: str | None = None
    boxes: Literal["labels", "image", "auto"] = "labels"
    flip: bool | None = None
    rotation: Literal["mild", "any", "auto"] = "mild"
    train: str | None = None
    val: str | None = None
    test: str | None = None

    def label_file(self, split: Literal["train", "val", "test"]) -> Path:
        folder = Path(self.root, self.protocol, f"fold{self.fold}") if self.protocol else Path(self.root)
        own = getattr(self, split)
        return Path(self.root, own) if own else folder / f"{split}.json"

    def open(self, path: Path, images: str | None = None) -> PreparedSet:
        """`images` comes before the setting of that name."""
        if not path.is_file():
            raise InputError(f"{path}: no such file; run `awapose prepare`, and give `--cfg-options data.root=ITS_OUT`")
        folder = images or self.images
        prepared = PreparedSet.open(path, Path(folder) if folder else None)
        if not len(prepared.labels.poses):
            raise InputError(
                f"{path}: has no labelled animal; choose another fold, or a file: `--cfg-options data.test=val.json`"
            )
        return prepared

    def chosen_boxes(self, path: Path) -> Literal["labels", "image"]:
        """'auto' goes by the whole data set, so that training and testing agree. `path` serves where there is none."""
        if self.boxes != "auto":
            return self.boxes
        whole = (Path(self.root, "all.json"), self.label_file("train"), path)
        return PreparedSet.open(next(file for file in whole if file.is_file())).best_boxes


class JRDBData(msgspec.Struct, forbid_unknown_fields=True):
    """A JRDB download.

    Attributes:
        validation: 'paper', 'toolkit', or sequence names.
        training: Sequence names. By default, all that are not for validation.
        stride: Use every n-th frame. `val_stride` sets another for validation and testing.
        margin: How far each side of a pose's box lies beyond its joints, as a share of their extent.
        boxes: A detector's boxes to test on, in place of the labels'.
        flip: Whether pose training mirrors people.
    """

    root: str = ""
    cameras: Literal["stitched", "cameras"] = "stitched"
    validation: str | list[str] = "paper"
    training: str | list[str] | None = None
    stride: Positive = 1
    val_stride: Positive | None = None
    margin: Annotated[float, msgspec.Meta(ge=0)] = 0.1
    boxes: str | None = None
    flip: bool = True

    def views(self, split: Literal["train", "val", "test", "all"]) -> list[View]:
        views = jrdb_layout.labelled_views(Path(self.root), self.cameras == "cameras")
        if split == "all":
            return views
        if split == "train" and self.training is not None:
            return jrdb_layout.select_views(views, self.training, self.root)
        held_out = jrdb_layout.select_views(views, self.validation, f"{self.root} (data.validation)")
        chosen = [view for view in views if (view in held_out) == (split != "train")]
        if not chosen:
            raise InputError(f"{self.root}: data.validation={self.validation!r} leaves no sequence for {split}")
        return chosen

    def read(self, view: View, split: str) -> jrdb_poses.PoseLabels:
        labels = jrdb_poses.read_labels(jrdb_layout.pose_file(Path(self.root), view))
        stride = self.stride if split in ("train", "all") else self.val_stride or self.stride
        return labels.select([image_id for image_id in labels.frames if (image_id - 1) % stride == 0])
