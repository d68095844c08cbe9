"""Generated recordings of animals in a pen, for testing and timing the tracker."""

from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.signal import lfilter

from awapose_ext.formats.labels import Info, Photo
from awapose_ext.formats.poses_file import writing_poses
from awapose_ext.formats.video_result import VideoResult
from awapose_ext.poses import NO_ID, Array, Poses
from awapose_ext.skeletons import Skeleton

RATE, SIZE = 30, (1280, 720)
_BODY = dict(nose=55, left_ear=38 + 11j, right_ear=38 - 11j, neck=26, back=0, hip=-26, tail=-55)
_BODY |= {
    f"{side}_{leg}": x + y for side, y in (("left", 20j), ("right", -20j)) for leg, x in (("fore", 20), ("hind", -26))
}
SKELETON = Skeleton("pen", tuple(_BODY), tuple((f"left_{part}", f"right_{part}") for part in ("ear", "fore", "hind")))


def _wander(random: np.random.Generator, frames: int, animals: int, seconds: float) -> Array:
    """Smooth noise with a deviation of 1."""
    kept = np.exp(-2 / (seconds * RATE))
    noise = lfilter([1], [1, -2 * kept, kept**2], random.normal(size=(frames + 900, animals)), axis=0)[900:]
    return noise * np.sqrt((1 - kept**2) ** 3 / (1 + kept**2))


def pen(seed: int, animals: int, seconds: float, variety: float = 0.04, panorama: bool = False) -> Poses:
    """Poses in time order, whose `track_ids` are the truth: `NO_ID` for a false one.

    The animals wander at about a body length a second, and turn at the walls. Where two are close, one is not seen.
    Each also hides for 1 to 5 s about every 20 s, and is missed in 2% of the frames. A false pose comes every 3 s.
    `variety` is the deviation of their sizes, and half of it that of each keypoint's place on the body.
    """
    random, frames = np.random.default_rng(seed), round(seconds * RATE)
    velocity = np.stack([_wander(random, frames, animals, 3) for _ in "xy"], axis=-1) * 90 / RATE
    room = np.array(SIZE) - 120
    path = random.uniform(0, room, (animals, 2)) + velocity.cumsum(axis=0)
    places = room - abs(path % (2 * room) - room) + 60
    if panorama:
        places[..., 0] = path[..., 0]
    centres = places @ [1, 1j]
    heading = np.exp(1j * np.angle(lfilter([1], [1, -0.9], np.gradient(centres, axis=0), axis=0)))
    bodies = np.array(list(_BODY.values())) + random.normal(0, 55 * variety, (animals, len(_BODY), 2)) @ [1, 1j]
    bodies = (
        bodies * random.normal(1, variety, (animals, 1)) * (1 + 0.03 * _wander(random, frames, animals, 1))[..., None]
    )
    z = centres[..., None] + bodies * heading[..., None]

    seen = random.random((frames, animals)) > 0.02
    seen &= ~np.tril(abs(centres[:, :, None] - centres[:, None]) < 25, -1).any(axis=2)
    for _ in range(round(animals * seconds / 20)):
        start = random.integers(frames)
        seen[start : start + random.integers(RATE, 5 * RATE + 1), random.integers(animals)] = False
    image_ids, truth = np.nonzero(seen)
    false = round(seconds / 3)
    spots = random.uniform(0, SIZE, (false, 1, 2)) + random.normal(0, 25, (false, len(_BODY), 2))
    points = np.concatenate([np.stack([z.real, z.imag], axis=-1)[seen], spots])
    points = (points + random.normal(0, 1.5, points.shape)).round(2)
    scores = np.concatenate([random.uniform(0.7, 1, len(truth)), random.uniform(0.25, 0.7, false)]).round(3)
    poses = Poses.of(
        points,
        np.broadcast_to(scores[:, None], points.shape[:2]),
        boxes=np.hstack([points.min(axis=1), points.max(axis=1)]),
        pose_scores=scores,
        image_ids=np.concatenate([image_ids, random.integers(frames, size=false)]),
        track_ids=np.concatenate([truth, np.full(false, NO_ID)]),
    )
    if panorama:
        poses.keypoints[..., 0] = (poses.keypoints[..., 0] % SIZE[0]).round(2)
        poses.boxes[:, ::2] -= poses.boxes[:, :1] // SIZE[0] * SIZE[0]
    return poses[np.lexsort((random.random(len(poses)), poses.image_ids))].with_(ids=np.arange(len(poses)) + 1)


def idf1(truth: Array, found: Array) -> float:
    """Of the same poses' true and found track ids."""
    both = (truth != NO_ID) & (found != NO_ID)
    shared = np.zeros((truth.max() + 1, found.max() + 1))
    np.add.at(shared, (truth[both], found[both]), 1)
    return float(
        2 * shared[linear_sum_assignment(shared, True)].sum() / ((truth != NO_ID).sum() + (found != NO_ID).sum())
    )


def write_result(path: Path, poses: Poses) -> None:
    """As `predict` wrote it in format version 1, without times, and here without tracks."""
    frames = [Photo(n, f"pen.mp4#{n}", *SIZE) for n in range(poses.image_ids.max() + 1)]
    with writing_poses(path, SKELETON, keep_ids=True) as writer:
        for part in VideoResult(SKELETON, Info(), frames, poses.with_(track_ids=NO_ID)).parts():
            writer.extend(part.frames, part.poses)
