"""A top-down pose model: from an image and boxes to keypoints."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from awapose_ext.engines.auto import Engine
from awapose_ext.errors import InputError
from awapose_ext.geometry import boxes as flat
from awapose_ext.geometry.crops import warp
from awapose_ext.models.decoding import Decoder
from awapose_ext.models.pose_spec import PoseSpec, Training
from awapose_ext.models.protocols import Size, Subject
from awapose_ext.options import Effort
from awapose_ext.plugin.pose.transforms import crop_matrix
from awapose_ext.poses import Array
from awapose_ext.skeletons import Skeleton

_FEW_PIXELS = 300_000


@contextmanager
def _one_thread() -> Iterator[None]:
    """After a step, torch's other threads spin for milliseconds, on the cores that OpenVINO is about to need."""
    count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(count)


def crop_subjects(subjects: Sequence[Subject], spec: PoseSpec, device: torch.device) -> tuple[Tensor, Array]:
    """The (N, 3, H, W) normalised crops, and the (N, 4) regions of their images that they show."""
    crops, regions = [], []
    for subject in subjects:
        box = subject.box.astype(np.float32)
        centre = flat.centres(box)
        matrix, scale = crop_matrix(centre, flat.sizes(box) * spec.padding, 0, spec.input_size, spec.udp)
        crops.append(warp(subject.image, matrix, spec.input_size, subject.width))
        regions.append([*(centre - scale / 2), *(centre + scale / 2)])
    pixels = torch.from_numpy(np.stack(crops)).to(device).permute(0, 3, 1, 2)
    pixels = (pixels if spec.rgb else pixels.flip(1)).to(torch.float32, memory_format=torch.contiguous_format)
    mean, std = torch.tensor([spec.mean, spec.std], dtype=torch.float32, device=device)[..., None, None]
    return pixels.sub_(mean).div_(std), np.array(regions, np.float64)


@dataclass
class PoseModel:
    """Attributes:
    nest: Gives an engine's flat outputs the shape that the head returns.
    digest: Returns a hash of the weights and the structure.
    """

    source: object
    spec: PoseSpec
    engine: Engine
    decoder: Decoder
    nest: Callable[[Sequence[Tensor]], Any]
    digest: Callable[[], str]
    device: torch.device
    training: Training

    @property
    def box_growth(self) -> float | None:
        return self.training.box_growth

    @cached_property
    def _kept(self) -> list[int]:
        """A model that was trained on several data sets at once gives only some of its head's keypoints."""
        return list(self.spec.test_cfg.get("output_keypoint_indices") or range(len(self.spec.skeleton)))

    @cached_property
    def skeleton(self) -> Skeleton:
        return self.spec.skeleton.select([self.spec.skeleton.keypoints[i] for i in self._kept])

    def settle(self, prepare: Effort, sizes: Collection[Size] | None) -> None:
        self.engine.settle(prepare)  # its crops all have one size

    def identity(self) -> object:
        return self.digest(), self.engine.name

    @property
    def batch_size(self) -> int:
        return 32 if self.device.type == "cuda" else 16

    def __call__(self, subjects: Sequence[Subject]) -> tuple[Array, Array]:
        """(N, K, 2) keypoints in image pixels, not wrapped, and (N, K) confidences."""
        count = len(self.skeleton)
        parts = [(np.zeros((0, count, 2)), np.zeros((0, count)))]
        parts += [self._batch(subjects[i : i + self.batch_size]) for i in range(0, len(subjects), self.batch_size)]
        return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])

    @torch.inference_mode()
    def _batch(self, subjects: Sequence[Subject]) -> tuple[Array, Array]:
        small = self.device.type == "cpu" and len(subjects) * math.prod(self.spec.input_size) < _FEW_PIXELS
        threads = _one_thread if small else nullcontext
        with threads():
            crops, regions = crop_subjects(subjects, self.spec, self.device)
            if self.spec.test_cfg.get("flip_test"):
                crops = torch.cat([crops, crops.flip(-1)])
        halves = zip(*(output.split(len(subjects)) for output in self.engine(crops)), strict=True)
        with threads():
            keypoints, scores = self.decoder([self.nest(half) for half in halves], len(subjects))
        if keypoints.shape[1:] != (len(self.spec.skeleton), 2):
            raise InputError(
                f"{self.source}: gives {keypoints.shape[1]} points of {keypoints.shape[2]} coordinates, but its "
                f"skeleton {self.spec.skeleton.name!r} has {len(self.spec.skeleton)} in 2D"
            )
        if not (np.isfinite(keypoints).all() and np.isfinite(scores).all()):
            raise InputError(f"{self.source}: gives values that are not finite; its training may have diverged")
        keypoints, scores = keypoints[:, self._kept], scores[:, self._kept]
        return keypoints / self.spec.input_size * flat.sizes(regions)[:, None] + regions[:, None, :2], scores
