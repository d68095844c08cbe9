"""A top-down pose model: from an image and boxes to keypoints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from awapose_ext.compat.safe_loading import fetch
from awapose_ext.engines.auto import Engine, make_engine
from awapose_ext.errors import InputError
from awapose_ext.geometry import boxes as flat
from awapose_ext.geometry.crops import warp
from awapose_ext.models.decoding import Decoder
from awapose_ext.models.pose_spec import PoseSpec, load_pose_network
from awapose_ext.plugin.pose.transforms import crop_matrix
from awapose_ext.poses import Array


@dataclass(frozen=True)
class Subject:
    """One box (x1, y1, x2, y2) in one (H, W, 3) RGB image. `width` is the cylinder's, or None for a flat image."""

    image: Array
    box: Array
    width: int | None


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

    @classmethod
    def load(cls, source: str | Path, config: str | Path | None, backend: str, device: torch.device) -> "PoseModel":
        if fetch(source).suffix.lower() == ".onnx":
            from awapose_ext.models.onnx_file import load_onnx

            if config is not None:
                raise InputError(f"{source}: an ONNX file holds its own settings; leave out --pose-config")
            return load_onnx(fetch(source), backend)
        network, spec, structure = load_pose_network(source, config)
        engine = make_engine(network, backend, device, structure)
        return cls(
            source, spec, engine, Decoder(network.head, spec), network.nest, lambda: network.digest + structure, device
        )

    @property
    def batch_size(self) -> int:
        return 32 if self.device.type == "cuda" else 16

    def __call__(self, subjects: Sequence[Subject]) -> tuple[Array, Array]:
        """(N, K, 2) keypoints in image pixels, not wrapped, and (N, K) confidences."""
        count = len(self.spec.skeleton)
        parts = [(np.zeros((0, count, 2)), np.zeros((0, count)))]
        parts += [self._batch(subjects[i : i + self.batch_size]) for i in range(0, len(subjects), self.batch_size)]
        return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])

    @torch.inference_mode()
    def _batch(self, subjects: Sequence[Subject]) -> tuple[Array, Array]:
        crops, regions = crop_subjects(subjects, self.spec, self.device)
        if self.spec.test_cfg.get("flip_test"):
            crops = torch.cat([crops, crops.flip(-1)])
        halves = zip(*(output.split(len(subjects)) for output in self.engine(crops)), strict=True)
        keypoints, scores = self.decoder([self.nest(half) for half in halves], len(subjects))
        if keypoints.shape[1:] != (len(self.spec.skeleton), 2):
            raise InputError(
                f"{self.source}: gives {keypoints.shape[1]} points of {keypoints.shape[2]} coordinates, but its "
                f"skeleton {self.spec.skeleton.name!r} has {len(self.spec.skeleton)} in 2D"
            )
        if not (np.isfinite(keypoints).all() and np.isfinite(scores).all()):
            raise InputError(f"{self.source}: gives values that are not finite; its training may have diverged")
        return keypoints / self.spec.input_size * flat.sizes(regions)[:, None] + regions[:, None, :2], scores
