"""From the files and folders that a user names to the labels in them, whichever tool wrote them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from awapose_ext.errors import InputError, some
from awapose_ext.formats import dlc_project, pick_record
from awapose_ext.formats.coco import parse_labels
from awapose_ext.formats.cvat import read_cvat
from awapose_ext.formats.dlc_labels import HDF_SUFFIXES, read_dlc_labels
from awapose_ext.formats.files import check_size, read_json, read_yaml
from awapose_ext.formats.label_studio import read_label_studio
from awapose_ext.formats.labelme import read_labelme
from awapose_ext.formats.labels import LabelFile
from awapose_ext.formats.sleap import read_sleap
from awapose_ext.formats.yolo import read_yolo
from awapose_ext.limits import MAX_STACK_BYTES

_EXPECTED = (
    "expected COCO, Label Studio or LabelMe (.json), CVAT (.xml), SLEAP (.slp), YOLO (.yaml) or DeepLabCut "
    "(config.yaml, .h5, .csv)"
)
_YAML = (".yaml", ".yml")


def _in_folder(folder: Path) -> Iterator[Path]:
    """A project's file if it has one; else the label files in it, or else those in the folders below."""
    for depth in range(3):
        found = sorted(p for p in folder.glob("[!.]*/" * depth + "[!.]*") if p.is_file() and p.name != pick_record.NAME)
        projects = [path for path in found if path.suffix.lower() in _YAML and _is_project(read_yaml(path))]
        if len(projects) > 1:
            raise InputError(f"{folder}: holds several projects ({some(projects)}); name the files that you want")
        collected = {path.parent: None for path in found if dlc_project.is_collected_data(path)}
        if own := projects or list(collected) or [p for p in found if p.suffix.lower() in (".json", ".xml", ".slp")]:
            return iter(own)
    raise InputError(f"{folder}: has no label files; {_EXPECTED}")


def _is_project(content: Any) -> bool:
    return isinstance(content, dict) and bool({"kpt_shape", "bodyparts", "multianimalbodyparts"} & content.keys())


def read_label_files(
    given: Sequence[Path], *, category: str | None = None, images: Path | None = None, names: Sequence[str] = ()
) -> list[LabelFile]:
    """`images` is where to look for videos, and `names` are for keypoints that have none."""
    files: list[LabelFile] = []
    labelme: dict[Path, dict[Path, object]] = defaultdict(dict)
    places = [own for each in given for own in pick_record.finished_rounds(each) or [each]]
    for path in dict.fromkeys(path for each in places for path in (_in_folder(each) if each.is_dir() else [each])):
        suffix = path.suffix.lower()
        if path.is_dir():
            files += dlc_project.read_dlc_folder(path)
        elif suffix == ".json":
            content = read_json(path, nan_is_null=True)
            if isinstance(content, dict) and "shapes" in content:
                labelme[path.parent][path] = content
            elif isinstance(content, list) and not any(isinstance(e, dict) and "image_id" in e for e in content[:1]):
                files.append(read_label_studio(content, path, images))
            else:
                files.append(LabelFile(path, parse_labels(content, path, category, with_boxes=True).labels))
        elif suffix in _YAML:
            if not _is_project(content := read_yaml(path)):
                raise InputError(f"{path}: has neither DeepLabCut's `bodyparts` nor YOLO pose's `kpt_shape`")
            files += (
                read_yolo(content, path, names)
                if "kpt_shape" in content
                else dlc_project.read_dlc_project(content, path)
            )
        elif suffix in (".csv", ".tsv", ".txt", *HDF_SUFFIXES):
            files.append(LabelFile(path, read_dlc_labels(path)))
        elif suffix == ".xml":
            files += read_cvat(path, category, images)
        elif suffix == ".slp":
            check_size(path, MAX_STACK_BYTES)
            files.append(read_sleap(path, category, images))
        else:
            raise InputError(f"{path}: {_EXPECTED if path.exists() else 'no such file or folder'}")
    return files + [read_labelme(contents) for contents in labelme.values()]
