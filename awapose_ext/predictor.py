"""The one path from pixels to poses, for the Python API, `predict` and `submit`."""

import hashlib
import os
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike

from awapose_ext.engines.auto import MOST_SIZES
from awapose_ext.errors import InputError, naming
from awapose_ext.formats.correspondence_file import read_table
from awapose_ext.formats.images import read_image
from awapose_ext.formats.skeleton_file import load_skeleton
from awapose_ext.geometry import cylinder
from awapose_ext.models import arguments
from awapose_ext.models.loading import load_detector, load_pose_model
from awapose_ext.models.pose_model import PoseModel
from awapose_ext.models.protocols import BoxFinder, Model, PoseEstimator, Size, Subject
from awapose_ext.options import BACKENDS, DETECTION_THRESHOLD, POSE_THRESHOLD, Effort
from awapose_ext.poses import Array, Poses
from awapose_ext.skeletons import Skeleton, find_correspondence
from awapose_ext.tracking import search, selection
from awapose_ext.tracking.carrying import Carrier

Key = TypeVar("Key")
_SAME_RESULTS_SINCE = "0.1.0"
"""Raise it in a release that changes what a model gives, so that an unfinished `submit` is not continued across it."""
_FRAMES_AHEAD = 2
_BYTES_HELD = 64 << 20
"""Frames wait for a full batch of crops only while they take less memory than this."""
_CROPS_THAT_REPAY = {Effort.NONE: 0, Effort.BRIEF: 32, Effort.FULL: 200}
_CROPS_PER_DETECTED_FRAME = 8


@dataclass(frozen=True)
class _Frame:
    """`boxes` is (N, 5) x1, y1, x2, y2 and score. Only `detected` ones are filtered.

    If finding the boxes took the pose model, it has already `seen` their keypoints and confidences.
    """

    key: Any
    rgb: Array
    boxes: Array
    detected: bool
    width: int | None
    seen: tuple[Array, Array] | None = None


class Predictor:
    """A top-down pose model, with a detector if you have one.

    Args:
        pose: A name in MMPose's zoo, or the path or URL of a top-down checkpoint or of a file from `awapose export`.
        detector: 'animals', 'people', or an MMDetection checkpoint or zoo name. Without one, and without boxes, each
            image is taken to show one subject.
            Either may also be an object of your own, as in `awapose_ext.models.protocols`.
        pose_config, detector_config: A config file, for a checkpoint that holds none. Unlike a checkpoint's, it is run.
        skeleton: Give this skeleton in place of the model's own, by the nearest match: 'jrdb', 'awa' or a file.
        table: A correspondence file for `skeleton`. By default it is the shipped one, or else equal names.
        panorama: Treat images as cylinders. Keypoints then have x modulo the width.
        device: By default this process's GPU, if there is one.
        backend: 'auto' for the fastest path, or 'reference' for plain float32.
        detection_threshold, pose_threshold: The least scores for a detector's box, and for the pose found in it.
        classes: The detector's classes to keep. By default people or animals, to suit the skeleton.
        detect_every: In a video, run the detector on one of so many frames, and whenever a subject is lost.
    """

    def __init__(
        self,
        pose: str | os.PathLike[str] | PoseEstimator,
        detector: str | os.PathLike[str] | BoxFinder | None = None,
        *,
        pose_config: str | Path | None = None,
        detector_config: str | Path | None = None,
        skeleton: str | Path | Skeleton | None = None,
        table: str | Path | None = None,
        panorama: bool = False,
        device: str | torch.device | None = None,
        backend: str = "auto",
        detection_threshold: float = DETECTION_THRESHOLD,
        pose_threshold: float = POSE_THRESHOLD,
        classes: Collection[str] | None = None,
        detect_every: int = 1,
    ) -> None:
        if not isinstance(detect_every, int) or detect_every < 1:
            raise InputError(f"detect_every is {detect_every!r}; expected a whole number from 1")
        if backend not in BACKENDS:
            raise InputError(f"backend is {backend!r}; expected one of {', '.join(BACKENDS)}")
        self.panorama, self.detection_threshold, self.pose_threshold = panorama, detection_threshold, pose_threshold
        self.device, self.detect_every = arguments.device(device), detect_every
        wanted = skeleton if skeleton is None or isinstance(skeleton, Skeleton) else load_skeleton(skeleton)
        if table and not wanted:
            raise InputError(
                f"{table}: a table says how to make another skeleton's keypoints; name that with --skeleton"
            )
        rows = self._table = read_table(Path(table)) if table else None
        if isinstance(pose, str | os.PathLike):
            with _enough_memory(self.device):
                self.pose: PoseEstimator = load_pose_model(os.fspath(pose), pose_config, backend, self.device)
        else:
            self.pose = pose
        own = self.pose.skeleton
        self.skeleton = wanted or own
        with naming(table or pose):
            same = rows is None and self.skeleton.same_keypoints(own)
            self._match = None if same else find_correspondence(own, self.skeleton, rows)
        self.trained_on: frozenset[str] = self.pose.training.photos if isinstance(self.pose, PoseModel) else frozenset()
        if isinstance(detector, str | os.PathLike):
            with _enough_memory(self.device):
                detector = load_detector(
                    os.fspath(detector), detector_config, backend, self.device, self.skeleton, classes
                )
        self.detector = detector

    @property
    def _models(self) -> list[Model]:
        return [self.pose] if self.detector is None else [self.pose, self.detector]

    def predict(self, image: str | os.PathLike[str] | Array, boxes: ArrayLike | None = None) -> Poses:
        """The poses in a file or an (H, W, 3) RGB uint8 array.

        Args:
            boxes: (N, 4) x1, y1, x2, y2, which each get one pose, in order. On a panorama x2 may pass the right edge.
                With a score as fifth column they count as a detector's, and are filtered and sorted as such.
        """
        rgb = read_image(Path(image)) if isinstance(image, str | os.PathLike) else image
        return self._estimate([self._find(None, rgb, boxes)])[0]

    def stream(
        self,
        frames: Iterable[tuple[Key, Array, ArrayLike | None]],
        *,
        across_frames: bool = True,
        video: bool | search.Follower = False,
    ) -> Iterator[tuple[Key, Array, Poses]]:
        """`predict` for each (key, RGB array, boxes or None), in order and in constant memory.

        `frames` is read ahead in a thread. With `across_frames=False` crops of different frames never share a batch,
        so after `settle` a frame's result depends on that frame alone. With `video=True` and no detector,
        the subject is followed from each frame to the next. A `Follower` in its place does so across calls.
        """
        waiting: list[_Frame] = []
        follower = search.Follower() if video is True else video or None
        carrier = Carrier(self.detect_every) if video and self.detect_every > 1 else None

        def finish() -> list[tuple[Key, Array, Poses]]:
            batch, waiting[:] = list(waiting), []
            return [(frame.key, frame.rgb, poses) for frame, poses in zip(batch, self._estimate(batch), strict=True)]

        try:
            for key, rgb, boxes in _ahead(frames):
                waiting.append(self._find(key, rgb, boxes, follower, carrier))
                full = sum(len(frame.boxes) for frame in waiting) >= self.pose.batch_size
                if (
                    full
                    or waiting[-1].seen
                    or not across_frames
                    or sum(frame.rgb.nbytes for frame in waiting) >= _BYTES_HELD
                ):
                    yield from finish()
        except Exception:
            yield from finish()  # the frames before a broken one are still good
            raise
        yield from finish()

    def settle(self, frames: int, sizes: Mapping[Size, int] | None = None) -> None:
        """Say how many frames the whole job has, so that the way to run the models is chosen once, now.

        Args:
            sizes: How many of the frames have each width and height. A detector then gets a faster engine for the
                four most frequent that repay one, and otherwise for the first four that come.
        """
        crops = _CROPS_PER_DETECTED_FRAME if self.detector is not None or self.panorama else 1
        frequent = Counter(dict(sorted((sizes or {}).items()))).most_common(MOST_SIZES)
        chosen = {size for size, count in frequent if count * crops >= _CROPS_THAT_REPAY[Effort.BRIEF]}
        effort = max(effort for effort, least in _CROPS_THAT_REPAY.items() if frames * crops >= least)
        for model in self._models:
            model.settle(effort, None if sizes is None else chosen)

    @property
    def fingerprint(self) -> str:
        """A hash of all that decides the results: weights, settings and, after `settle`, the way they are run."""
        models = [model.identity() for model in self._models]
        settings: tuple[object, ...] = (
            self.pose.spec,
            self.skeleton,
            self.panorama,
            self.detection_threshold,
            self.pose_threshold,
        )
        settings += (self._table,) if self._table else ()
        settings += (self.detect_every,) if self.detect_every > 1 else ()
        return hashlib.sha256(repr((_SAME_RESULTS_SINCE, torch.__version__, models, settings)).encode()).hexdigest()

    def _find(
        self,
        key: Any,
        rgb: Array,
        boxes: ArrayLike | None,
        follower: search.Follower | None = None,
        carrier: Carrier | None = None,
    ) -> _Frame:
        rgb = arguments.image(rgb)
        width = rgb.shape[1] if self.panorama else None
        estimate = partial(self._pose_in, rgb, width)
        if boxes is not None:
            found = arguments.boxes(boxes)
        elif self.detector is not None:
            detect = partial(self._detect, self.detector, rgb, width)
            if carrier is None:
                return _Frame(key, rgb, detect(), True, width)
            posed = carrier(detect, estimate, width)
            return _Frame(key, rgb, posed.boxes, True, width, (posed.keypoints, posed.scores))
        elif growth := self._growth:
            size = rgb.shape[1], rgb.shape[0]
            seen = follower(estimate, size, growth) if follower else search.find(estimate, size, growth)
            pose = seen.keypoints[None], seen.scores[None]
            return _Frame(key, rgb, np.append(seen.box, 1)[None], False, None, pose)
        else:
            found = np.array([[0.0, 0.0, rgb.shape[1], rgb.shape[0]]])
        if found.shape[1] == 5:
            return _Frame(key, rgb, selection.select_boxes(found, self.detection_threshold, width), True, width)
        return _Frame(key, rgb, np.column_stack([cylinder.wrap_boxes(found, width), np.ones(len(found))]), False, width)

    @property
    def _growth(self) -> float | None:
        """None where the whole image is taken for the subject's box."""
        return None if self.panorama else self.pose.box_growth

    def _detect(self, detector: BoxFinder, rgb: Array, width: int | None) -> Array:
        with _enough_memory(self.device):
            return selection.select_boxes(detector(rgb, self.panorama), self.detection_threshold, width)

    def _pose_in(self, rgb: Array, width: int | None, boxes: Array) -> tuple[Array, Array]:
        with _enough_memory(self.device):
            return self.pose([Subject(rgb, box, width) for box in boxes])

    def _estimate(self, frames: list[_Frame]) -> list[Poses]:
        subjects = [Subject(f.rgb, box[:4], f.width) for f in frames if f.seen is None for box in f.boxes]
        with _enough_memory(self.device):
            estimated = self.pose(subjects)
        results, start = [], 0
        for frame in frames:
            if frame.seen is None:
                keypoints, scores = (column[start : start + len(frame.boxes)] for column in estimated)
                start += len(frame.boxes)
            else:
                keypoints, scores = frame.seen
            overall = selection.pose_scores(frame.boxes[:, 4], scores := scores.clip(0, 1))  # a heatmap has no bounds
            poses = Poses.of(keypoints, scores, boxes=frame.boxes[:, :4], pose_scores=overall)
            if self._match is not None:
                poses = self._match.convert(poses)
            poses = poses.with_(keypoints=cylinder.wrap_points(poses.keypoints, frame.width))
            if frame.detected:
                poses = selection.select_poses(poses, self.skeleton, self.pose_threshold, frame.width)
            results.append(poses)
        return results


@contextmanager
def _enough_memory(device: torch.device) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise InputError(
            f"{device} is out of memory even for one image at a time. Stop other programs that use it (`nvidia-smi` "
            "lists them), or give --device cpu."
        ) from None


def _ahead(items: Iterable[Any]) -> Iterator[Any]:
    """The same items, each fetched in a thread while those before it are in use."""
    iterator, end = iter(items), object()
    pool = ThreadPoolExecutor(1)
    try:
        pending = deque(pool.submit(next, iterator, end) for _ in range(_FRAMES_AHEAD))
        while (item := pending.popleft().result()) is not end:
            pending.append(pool.submit(next, iterator, end))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)
