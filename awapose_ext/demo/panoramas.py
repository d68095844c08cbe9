"""Generated panoramas of walking people, with labels, in the layout of the JRDB-Pose release."""

import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from awapose_ext.demo import scenery
from awapose_ext.demo.figure import Figure, as_xy, tint
from awapose_ext.demo.walker import Walker
from awapose_ext.formats.files import write_json
from awapose_ext.formats.images import write_image
from awapose_ext.formats.synthetic import mark_synthetic
from awapose_ext.geometry import boxes, cylinder
from awapose_ext.poses import Array
from awapose_ext.skeletons import JRDB

_STATED_WIDTH = 752
"""What the release's pose files give as the width of a panorama."""
_HEIGHTS = (0.27, 0.625)
_PILLAR_DEPTH = 0.5
_BYSTANDER_HEIGHT = 0.13
"""In image heights. A pillar stands as near as a person of that height; a bystander is too far off to get a pose."""
_FEWEST_JOINTS = 7
_MAX_PEOPLE = 16
_EYES = [JRDB.index["right eye"], JRDB.index["left eye"]]


@dataclass(frozen=True)
class _Person:
    """A walker who is `height` pixels tall, and at column `x` in frame 0. `speed` is in pixels a frame."""

    walker: Walker
    height: float
    x: float
    speed: float
    phase: float


@dataclass(frozen=True)
class _Scene:
    background: Array
    people: list[_Person]
    pillars: list[Figure]


def generate_jrdb(
    root: Path,
    sequences: Mapping[str, int],
    seed: int,
    size: tuple[int, int] = (3760, 480),
    *,
    fresh: Collection[str] = (),
) -> None:
    """Write `root/images` and `root/labels` for the given number of stitched frames of each named sequence.

    Distant people, and those who are mostly hidden, have a box but no pose. As in the release, some pose files (those
    of every second sequence) lack their last frame. The same arguments give the same files.

    Args:
        size: The frames' width and height. The scorer assumes the release's.
        fresh: The sequences in which every frame shows a new scene: no use for tracking, but varied for training.
    """
    mark_synthetic(root)
    for n, (name, length) in enumerate(sequences.items()):
        rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
        images, annotations, box_labels = [], [], {}
        for frame in range(length):
            if frame == 0 or name in fresh:
                scene, start = _scene(size, 1 if name in fresh else length, rng), frame
            rgb, people = _render(scene, frame - start)
            file_name = f"image_stitched/{name}/{frame:06d}.jpg"
            write_image(root / "images" / file_name, rgb, quality=88)
            numbered = list(enumerate(people, start * _MAX_PEOPLE))
            box_labels[f"{frame:06d}.jpg"] = [_box_label(track, box, pose) for track, (box, pose) in numbered]
            if n % 2 and 0 < frame == length - 1:
                break
            images.append({"id": frame + 1, "width": _STATED_WIDTH, "height": size[1], "file_name": file_name})
            annotations += [_pose_label(track, frame, pose) for track, (_, pose) in numbered if pose is not None]
        category = {"id": 1, "name": "person", "keypoints": JRDB.keypoints, "skeleton": JRDB.edge_indices}
        poses = {"categories": [category], "images": images, "annotations": annotations}
        write_json(root / "labels" / "labels_2d_pose_stitched_coco" / f"{name}.json", poses)
        write_json(root / "labels" / "labels_2d_stitched" / f"{name}.json", {"labels": box_labels})


def _scene(size: tuple[int, int], frames: int, rng: np.random.Generator) -> _Scene:
    """People spread round the room, some of them timed to cross the seam, to meet, and to pass behind a pillar."""
    width, height = size
    people = []

    def add(x: float, when: float, direction: int, tall: tuple[float, float] = _HEIGHTS, speed: float = 0) -> None:
        """Add someone who is at `x` when the share `when` of the sequence has gone by."""
        walker, pixels = Walker.random(rng, direction), rng.uniform(*tall) * height
        speed = direction * (speed or pixels * walker.stride / 800)
        people.append(_Person(walker, pixels, x - speed * when * (frames - 1), speed, rng.uniform(0, 360)))

    def either_way() -> int:
        return int(rng.choice([-1, 1]))

    gap, direction = 0.22 * height, either_way()
    if frames == 1:
        add(rng.uniform(-0.07, 0.07) * height, 0, direction)
    for x in (gap / 2, -gap / 2) if frames > 1 else ():
        add(x, 0.5, direction, speed=float(np.clip(2 * gap / frames, gap / 100, gap / 15)))
    count = int(rng.integers(8, 13)) - len(people) - 1
    places = rng.permutation(np.arange(count) + 1 + rng.uniform(-0.3, 0.3, count)) * width / (count + 1)
    meeting, pillar, *others = places
    when = rng.uniform(0.3, 0.7)
    add(meeting, when, direction, (_HEIGHTS[0], 0.42))
    add(meeting + (frames == 1) * rng.uniform(-gap, gap) / 2, when, -direction, (0.45, _HEIGHTS[1]))
    add(pillar + (frames == 1) * rng.uniform(-gap, gap) / 2, rng.random(), either_way(), (_HEIGHTS[0], _PILLAR_DEPTH))
    for x in others:
        add(x, 0.5, either_way())
    add(rng.uniform(0, width), 0.5, either_way(), (0.8 * _BYSTANDER_HEIGHT, _BYSTANDER_HEIGHT))

    pillars = [Figure(), Figure()]
    for figure, x in zip(pillars, (pillar, rng.uniform(0, width)), strict=True):
        radius, foot = rng.uniform(0.025, 0.04) * height, complex(x, _floor(_PILLAR_DEPTH * height, height))
        figure.limb([foot, complex(x, 0)], [radius, radius], tint(0.1, 0.08, rng.uniform(0.5, 0.9)), rim=1.5)
    return _Scene(scenery.hall(size, _floor(0, height), rng), people, pillars)


def _floor(person_height: float, image_height: int) -> float:
    """The row on which someone of that height stands: the nearer, the lower."""
    return 0.52 * image_height + 0.6 * person_height


def _render(scene: _Scene, frame: int) -> tuple[Array, list[tuple[Array, Array | None]]]:
    """The picture, and for each person a wrapped xyxy box and, if they get a pose, (17, 3) wrapped x, y, visibility."""
    canvas = scene.background.copy()
    height, width = canvas.shape[:2]
    figures = [
        person.walker.pose(person.phase + 20 * frame).placed(
            complex((person.x + person.speed * frame) % width, _floor(person.height, height)), person.height
        )
        for person in scene.people
    ] + scene.pillars
    nearness = np.array([person.height for person in scene.people] + [_PILLAR_DEPTH * height] * len(scene.pillars))
    for i in np.argsort(nearness):
        figures[i].paint_on_cylinder(canvas)

    outlines = np.array([figure.box() for figure in figures])
    in_front = (cylinder.intersection(outlines[:, None], outlines[None], width) > 0) & (nearness > nearness[:, None])
    labels = []
    for i, person in enumerate(scene.people):
        joints = np.array([figures[i].points[name] for name in JRDB.keypoints])
        visibility = np.full(len(joints), 2)
        for j in np.flatnonzero(in_front[i]):
            turn = width * np.round((outlines[j, 0] - outlines[i, 0]) / width)
            visibility[figures[j].covers(joints + turn)] = 1
        posed = person.height > _BYSTANDER_HEIGHT * height and (visibility == 2).sum() >= _FEWEST_JOINTS
        if not person.walker.faces_camera:
            visibility[_EYES] = 0
        points = cylinder.wrap_points(np.round(2 * as_xy(joints)) / 2, width)
        labels.append(
            (cylinder.wrap_boxes(outlines[i].round(), width), np.column_stack([points, visibility]) if posed else None)
        )
    return canvas, labels


def _box_label(track: int, box: Array, pose: Array | None) -> dict[str, Any]:
    attributes = {"no_eval": False, "occlusion": "Severely_occluded" if pose is None else "Mostly_visible"}
    return {"label_id": f"pedestrian:{track}", "box": boxes.to_xywh(box).astype(int), "attributes": attributes}


def _pose_label(track: int, frame: int, pose: Array) -> dict[str, Any]:
    """Like the release's: without a box or an area, and with an id that repeats within the file."""
    return {
        "id": track,
        "track_id": track,
        "image_id": frame + 1,
        "category_id": 1,
        "is_crowd": 0,
        "keypoints": [value for x, y, visibility in pose.tolist() for value in (x, y, int(visibility))],
        "num_keypoints": len(pose),
    }
