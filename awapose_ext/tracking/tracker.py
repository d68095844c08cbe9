"""Identities over time, from position and pose alone. No torch.

The usual libraries (Norfair, ByteTrack and its ports) filter positions on a plane, so they cannot follow the seam.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from awapose_ext.geometry import boxes, cylinder
from awapose_ext.geometry.oks import oks
from awapose_ext.poses import Array, Poses, rows_by_image
from awapose_ext.skeletons import Skeleton

MEMORY_SECONDS = 1.5
"""How long a subject can be hidden and keep its id."""
# Distances are in sizes: the square root of a box's area, about 1 m for a standing person.
_JITTER = 0.6
_SURPRISE_SPEED = 1.0
"""Sizes a second by which a subject may stray from its course."""
_TOP_SPEED = 10.0
"""Sizes a second, for a subject seen once, whose course is unknown."""
_MAX_REACH = 2.0
_MAX_SIZE_RATIO = 2.5
_SMOOTHING_SECONDS = 0.2
_AGE_COST = 0.25


class Tracker:
    """Moves each track on at constant velocity, then matches one to one by box IoU, OKS and distance.

    Distance is what holds small, fast subjects, whose boxes do not overlap from one frame to the next.

    Args:
        rate: Frames per second.
        width: The image's width if it is a panorama.
    """

    def __init__(self, skeleton: Skeleton, rate: float, width: float | None = None) -> None:
        self._sigmas, self._step, self._width = np.array(skeleton.oks_sigmas), 1 / rate, width
        self.track_count, self._time = 0, 0.0
        self._last = Poses.empty(len(skeleton))
        self._velocity = np.zeros((0, 2))  # pixels a second
        self._unseen = np.zeros(0)  # seconds since the last match
        self._followed = np.zeros(0)  # seconds from the first match to the last

    def follow(self, poses: Poses, times: Array) -> Poses:
        """`update` for the next frames' poses, which go frame by frame, with the (N,) seconds of each."""
        ids = [np.zeros(0, np.int64)]
        for rows in rows_by_image(poses.image_ids).values():
            ids.append(self.update(poses[rows], times[rows[0]] - self._time).track_ids)
            self._time = times[rows[0]]
        return poses.with_(track_ids=np.concatenate(ids))

    def update(self, poses: Poses, seconds: float | None = None) -> Poses:
        """Give the next frame's poses, which need boxes, track ids from 0. By default one frame interval has passed."""
        self._unseen += self._step if seconds is None else seconds
        affinity = self._affinity(poses)
        tracks, found = linear_sum_assignment(affinity, maximize=True)
        allowed = affinity[tracks, found] > 0
        tracks, found = tracks[allowed], found[allowed]

        ids, velocity, followed = np.full(len(poses), -1), np.zeros((len(poses), 2)), np.zeros(len(poses))
        ids[found] = self._last.track_ids[tracks]
        fresh = np.flatnonzero(ids < 0)
        ids[fresh] = self.track_count + np.arange(len(fresh))
        self.track_count += len(fresh)
        poses = poses.with_(track_ids=ids)

        gap = self._unseen[tracks]
        followed[found] = self._followed[tracks] + gap
        surprise = self._offset(boxes.centres(poses.boxes[found]), self._expected_centres()[tracks])
        window = np.minimum(followed[found], gap + _SMOOTHING_SECONDS)
        velocity[found] = self._velocity[tracks] + surprise / window[:, None]

        hidden = self._unseen <= MEMORY_SECONDS
        hidden[tracks] = False
        self._last = Poses.concatenate([poses, self._last[hidden]])
        self._velocity = np.concatenate([velocity, self._velocity[hidden]])
        self._followed = np.concatenate([followed, self._followed[hidden]])
        self._unseen = np.concatenate([np.zeros(len(poses)), self._unseen[hidden]])
        return poses

    def _offset(self, a: Array, b: Array) -> Array:
        offset = a - b
        offset[..., 0] = cylinder.shortest(offset[..., 0], self._width)
        return offset

    def _expected_centres(self) -> Array:
        return boxes.centres(self._last.boxes) + self._velocity * self._unseen[:, None]

    def _affinity(self, poses: Poses) -> Array:
        """(tracks, poses): positive where they can be the same subject, and larger the likelier that is."""
        last, unseen = self._last, self._unseen[:, None]
        moved = self._velocity * unseen
        old, new = (np.sqrt(np.maximum(boxes.areas(some.boxes), 1)) for some in (last, poses))
        size, ratio = np.maximum(old[:, None], new), old[:, None] / new
        offset = self._offset(boxes.centres(poses.boxes), self._expected_centres()[:, None])
        distance = np.linalg.norm(offset, axis=-1) / size
        speed = np.where(self._followed > 0, _SURPRISE_SPEED, _TOP_SPEED)[:, None]
        reach = np.minimum(_JITTER + speed * unseen, _MAX_REACH)
        remembered = unseen <= MEMORY_SECONDS + 1.5 * self._step
        t, p = np.nonzero(remembered & (distance < reach) & (ratio < _MAX_SIZE_RATIO) & (1 / ratio < _MAX_SIZE_RATIO))

        iou = cylinder.iou(last.boxes[t] + np.tile(moved[t], 2), poses.boxes[p], self._width)
        alike = oks(last.keypoints[t] + moved[t, None], poses.keypoints[p], size[t, p] ** 2, self._sigmas, self._width)
        affinity = np.zeros(distance.shape)
        affinity[t, p] = (iou + alike + 1 - distance[t, p] / _MAX_REACH) / (1 + _AGE_COST * self._unseen[t])
        return affinity
