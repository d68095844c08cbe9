"""CVAT's own XML, version 1.1, for images and for video: skeletons, or points and boxes in groups."""

import html
import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from awapose_ext.errors import InputError, naming, some
from awapose_ext.formats.files import read_bytes
from awapose_ext.formats.labels import LabelFile, Photo
from awapose_ext.formats.shapes import Animal, Point, Rectangle, group_shapes, to_labels
from awapose_ext.formats.video_frames import FrameSources
from awapose_ext.skeletons import Skeleton

log = logging.getLogger(__name__)

_VIDEO_FRAME = re.compile(r"frame_(\d{6})")
"""It is exported as a PNG file, or else is to be taken from the video."""
_Shapes = list[tuple[Element, Element]]
"""Each shape, and the element that has its label and group: itself, or its track."""


def _tags(svg: str, tag: str) -> list[dict[str, str]]:
    """The picture of a skeleton is a fragment of HTML, in which a tag need not be closed."""
    return [dict(re.findall(r'([\w-]+)="([^"]*)"', text)) for text in re.findall(rf"<{tag}\b[^>]*>", svg)]


def _skeletons(root: Element) -> dict[str, Skeleton]:
    labels, found = root.findall("meta/*/labels/label"), {}
    for label in (each for each in labels if each.findtext("type") == "skeleton"):
        name, svg = label.findtext("name", ""), label.findtext("svg", "")
        names = tuple(each.findtext("name", "") for each in labels if each.findtext("parent") == name)
        nodes = {
            node.get("data-node-id"): html.unescape(node.get("data-label-name", "")) for node in _tags(svg, "circle")
        }
        links = [
            (nodes.get(edge.get("data-node-from"), ""), nodes.get(edge.get("data-node-to"), ""))
            for edge in _tags(svg, "line")
        ]
        if names:
            found[name] = Skeleton(name, names, edges=tuple(link for link in links if set(link) <= set(names)))
    return found


def _points(shape: Element, name: str, group: object) -> list[Point]:
    """A shape of several points has one name for them all, so they are numbered."""
    pairs = [] if shape.get("outside") == "1" else [pair.split(",") for pair in shape.attrib["points"].split(";")]
    names = [name] if len(pairs) == 1 else [f"{name}_{n}" for n in range(1, len(pairs) + 1)]
    visibility = 1 if shape.get("occluded") == "1" else 2
    return [Point(own, float(x), float(y), visibility, group) for own, (x, y) in zip(names, pairs, strict=True)]


def _animals(shapes: _Shapes, skeletons: Iterable[str], where: str) -> list[Animal]:
    points, rectangles = [], []
    species: dict[object, str] = {}
    group: object
    for shape, owner in shapes:
        name, group = owner.get("label", ""), None if owner.get("group_id") in (None, "0") else owner.get("group_id")
        if shape.tag == "skeleton" and name in skeletons:
            group = shape if group is None or group in species else group
            species[group] = name
            points += [p for part in shape.findall("points") for p in _points(part, part.attrib["label"], group)]
        elif shape.tag == "points" and not skeletons:
            points += _points(shape, name, group or (shape if ";" in shape.attrib["points"] else None))
        elif shape.tag == "box" and shape.get("outside") != "1":
            corners = [(float(shape.attrib[f"x{at}"]), float(shape.attrib[f"y{at}"])) for at in ("tl", "br")]
            rectangles.append(Rectangle.around(name, corners, group))
    animals = group_shapes(points, rectangles, where)
    for animal in (each for each in animals if each.points):
        animal.species = species.get(animal.points[0].group, "")
    return animals


def _keyframes(root: Element, path: Path) -> dict[int, _Shapes]:
    """Between keyframes CVAT interpolates, which is no label."""
    frames = defaultdict(list)
    for track in root.findall("track"):
        for shape in track:
            frames[int(shape.attrib["frame"])].append((shape, track))
    kept = {
        number: shapes
        for number, shapes in sorted(frames.items())
        if any(
            (part.get("keyframe"), part.get("outside")) == ("1", "0")
            for shape, _ in shapes
            for part in shape.iter("points")
        )
    }
    if len(kept) < len(frames):
        log.warning("%s: left out %d frames between keyframes, which CVAT interpolated", path, len(frames) - len(kept))
    return kept


def read_cvat(path: Path, category: str | None, images: Path | None) -> list[LabelFile]:
    """One for each of the export's subsets."""
    try:
        root = ElementTree.fromstring(read_bytes(path))
        if root.tag != "annotations":
            raise ValueError(f"it starts with <{root.tag}>")
        return _read(root, path, category, images)
    except InputError:
        raise
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path}: is not an export of 'CVAT for images' or 'CVAT for video': {error!s}") from None


def _read(root: Element, path: Path, category: str | None, images: Path | None) -> list[LabelFile]:
    with naming(path):
        declared = _skeletons(root)
    used = {name: declared[name] for name in declared if category in (None, name)}
    if declared and len({skeleton.keypoints for skeleton in used.values()}) != 1:
        raise InputError(f"{path}: has the skeletons {some(map(repr, declared))}; choose one with --category")
    kinds = set(used) or {e.get("label", "") for at in ("image/skeleton", "track[skeleton]") for e in root.iterfind(at)}
    videos = {
        task.findtext("id"): task.findtext("source") or task.findtext("name")
        for task in root.iterfind("meta//task")
        if task.findtext("mode") == "interpolation"
    }
    found: list[tuple[Photo, _Shapes, str]] = []
    sources = FrameSources(path, images)
    for image in root.findall("image"):
        video = videos.get(image.get("task_id", next(iter(videos), None))) or ""
        width, height = (max(int(float(image.get(side, 0))), 0) for side in ("width", "height"))
        photo = Photo(len(found) + 1, image.attrib["name"].replace("\\", "/"), width, height, video=Path(video).stem)
        found.append((photo, [(shape, shape) for shape in image], image.get("subset", "")))
    video = root.findtext("meta//source") or next(iter(videos.values()), None) or path.stem
    if len(videos) > 1 and root.find("track") is not None:
        raise InputError(f"{path}: has the tracks of several videos; export each task alone, or as 'CVAT for images'")
    for number, shapes in _keyframes(root, path).items():
        found.append((Photo(len(found) + 1, f"frame_{number:06d}", video=Path(video).stem), shapes, ""))
    drawn, subsets = [], defaultdict(list)
    for photo, shapes, subset in found:
        if numbered := _VIDEO_FRAME.fullmatch(photo.file_name):
            task = shapes[0][1].get("task_id") if shapes else None
            sources.photo(photo.id, videos.get(task) or video, int(numbered[1]))
            photo = photo.with_(file_name=f"{photo.file_name}.PNG")
        drawn.append((photo, _animals(shapes, kinds, f"{path}: {photo.file_name}")))
        subsets[subset].append(photo.id)
    labels = to_labels(drawn, path, next(iter(used.values()), None))
    return [
        LabelFile(path, labels.subset(ids), frames=sources.frames, subset=subset or None)
        for subset, ids in subsets.items()
    ]
