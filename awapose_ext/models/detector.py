"""An MMDetection detector: from an image to the boxes of people or animals."""

import logging
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from mmcv.transforms import Compose
from mmdet.datasets.transforms import Resize
from mmdet.evaluation import get_classes
from mmdet.models.dense_heads.base_dense_head import BaseDenseHead
from torch import Tensor, nn

from awapose_ext.engines.auto import make_engine
from awapose_ext.engines.network import Network, weights_digest
from awapose_ext.engines.precision import low_precision
from awapose_ext.engines.roi_head import speed_up_roi_head
from awapose_ext.errors import InputError, some
from awapose_ext.geometry import boxes, cylinder
from awapose_ext.models.building import build_model, building, for_inference, read_config, test_pipeline
from awapose_ext.models.protocols import Size
from awapose_ext.options import Effort
from awapose_ext.plugin.checkpoints import Checkpoint, read_checkpoint
from awapose_ext.poses import Array
from awapose_ext.skeletons import Skeleton
from awapose_ext.skeletons.skeleton import name_key

log = logging.getLogger(__name__)

PEOPLE = ("person", "pedestrian", "human")
ANIMALS = ("bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe", "animal")
SEAM_OVERLAP = 0.4
"""How far a panorama is continued past each edge, as a share of its height. Anyone twice as wide is still whole."""
_COARSEST_STRIDE = 64


def classes_for(skeleton: Skeleton) -> tuple[str, ...]:
    human = {"left_shoulder", "left_wrist"} <= set(map(name_key, skeleton.keypoints))
    return PEOPLE if human else (*ANIMALS, skeleton.name)


def _for_panorama(step: dict[str, Any]) -> Any:
    """A pipeline's step, changed so that it keeps a panorama's shape.

    A limit on the long side, such as COCO's 1333, would shrink its people to a few pixels. Padding to a fixed size
    would fail, and padding to a square would be mostly padding.
    """
    kind = step["type"].rpartition(".")[2]
    if kind.endswith("Resize") and isinstance(step.get("scale"), list | tuple):
        height = min(step["scale"])

        def resize(results: dict[str, Any]) -> dict[str, Any]:
            factor = height / results["img_shape"][0]  # a network of one fixed size, as SSD is, needs all of it
            return Resize(scale_factor=min(factor, 1.0) if step.get("keep_ratio") else factor)(results)

        return resize
    if kind == "Pad" and not step.get("size_divisor"):
        return {**step, "size": None, "pad_to_square": False, "size_divisor": _COARSEST_STRIDE}
    return step


class Detector:
    def __init__(self, source: str | Path, config_file: str | Path | None, backend: str, device: torch.device) -> None:
        checkpoint, config, trusted = self._read(source, config_file)
        self.source = source
        with building("mmdet", source):
            if "PoseEstimator" in str(config["model"]["type"]):
                raise InputError(f"{source}: is a pose model; expected a detector from MMDetection")
            settings = for_inference(config["model"], "mmdet", source, trusted)
            loads = [step for step in test_pipeline(config) if step["type"].rpartition(".")[2].startswith("Load")]
            steps = [step for step in test_pipeline(config) if step not in loads]
            self.pixel_type = np.float32 if any(step.get("to_float32") for step in loads) else np.uint8
            steps = for_inference(steps, "mmdet", source, trusted)
            self.model = build_model("mmdet", settings, checkpoint, source).to(device)
            self.pipelines = {False: Compose(steps), True: Compose(list(map(_for_panorama, steps)))}
            meta = {str(key).lower(): value for key, value in checkpoint["meta"].items()}
            named = {key.lower(): value for key, value in (meta.get("dataset_meta") or meta).items()}.get("classes")
            self.classes = [str(name) for name in named or ()] or _unnamed_classes(self.model)
        self.wanted = np.ones(len(self.classes), bool)
        self.structure = repr((settings, steps))
        if getattr(getattr(self.model, "roi_head", None), "with_mask", False):
            self.model.roi_head.mask_head = None
        self.network = Network(self.model, self._dense_part(), features=True)
        self.engine = make_engine(self.network, backend, device)
        self.settled: tuple[Effort, Collection[Size] | None] | None = None
        self._hand_over()
        if backend == "auto" and device.type == "cpu" and hasattr(self.model, "roi_head"):
            speed_up_roi_head(self.model.roi_head, low_precision(device) is not None)

    def _read(self, source: str | Path, config_file: str | Path | None) -> tuple[Checkpoint, dict[str, Any], bool]:
        """The weights, the config, and whether that is trusted."""
        checkpoint = read_checkpoint(source)
        return checkpoint, *read_config(checkpoint, source, config_file, "mmdet")

    def _dense_part(self) -> nn.Module | None:
        """What the engine runs after the backbone and the neck."""
        head = getattr(self.model, "rpn_head", None) or getattr(self.model, "bbox_head", None)
        return head if isinstance(head, BaseDenseHead) and type(head).predict is BaseDenseHead.predict else None

    def _hand_over(self) -> None:
        """The model's own `predict` goes on as usual, but gets its features and dense outputs from the engine."""
        outputs: list[Any] = []

        def extract_feat(images: Tensor) -> Any:
            features, dense = self.network.nest(self.engine(images))
            outputs[:] = [dense]
            return features

        self.model.extract_feat = extract_feat
        if self.network.head is not None:
            self._take_dense(outputs.pop)

    def _take_dense(self, outputs: Callable[[], Any]) -> None:
        head: Any = self.network.head
        head.predict = lambda _features, samples, rescale=False: head.predict_by_feat(
            *outputs(), batch_img_metas=[sample.metainfo for sample in samples], rescale=rescale
        )

    def settle(self, prepare: Effort, sizes: Collection[Size] | None) -> None:
        self.settled = prepare, sizes

    def _choose_engine(self, size: Size | None) -> None:
        if self.settled:
            prepare, sizes = self.settled
            self.engine.settle(prepare if sizes is None or size is None or size in sizes else Effort.NONE)

    def identity(self) -> object:
        self._choose_engine(None)
        return weights_digest(self.model) + self.structure + repr(self.wanted.tolist()), self.engine.name

    def keep_classes(self, names: Collection[str], required: bool) -> None:
        """Keep only these classes. Unless they are `required`, a detector with none of them keeps all its own."""
        keys, own = set(map(name_key, names)), list(map(name_key, self.classes))
        if required and (unknown := sorted(keys - set(own))):
            raise InputError(f"{self.source}: has no class {some(unknown)}; it has {some(self.classes, 100)}")
        if keys & set(own):
            self.wanted = np.isin(own, list(keys))
        elif len(own) > 1:
            log.warning("%s: none of its classes is known to suit the skeleton, so all are kept", self.source)
        if len(own) > 1:
            kept = some(np.array(self.classes)[self.wanted], 12)
            log.info("The detector keeps these of its %d classes: %s. --classes chooses others.", len(own), kept)

    def __call__(self, rgb: Array, panorama: bool) -> Array:
        """(N, 5) x1, y1, x2, y2 and score, not thresholded. At a seam a box may pass either edge, or be doubled."""
        self._choose_engine((rgb.shape[1], rgb.shape[0]))
        return self._detect_around(rgb) if panorama else self._detect(rgb, False)

    def _detect_around(self, rgb: Array) -> Array:
        height, width = rgb.shape[:2]
        overlap = min(round(SEAM_OVERLAP * height), width // 2)
        found = self._detect(cylinder.columns(rgb, -overlap, width + overlap), True) - [overlap, 0, overlap, 0, 0]
        # Further out are second views of people, and pieces of them that the padding's own edge has cut.
        middle, slack = boxes.centres(found[:, :4])[:, 0], overlap / 8
        return found[(middle >= -slack) & (middle < width + slack)]

    @torch.inference_mode()
    def _detect(self, rgb: Array, panorama: bool) -> Array:
        size, bgr = rgb.shape[:2], cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR).astype(self.pixel_type, copy=False)
        image = dict(img=bgr, img_shape=size, ori_shape=size, img_id=0, img_path=None)
        try:
            packed = self.pipelines[panorama](dict(image, scale_factor=(1.0, 1.0)))
            (sample,) = self.model.test_step({key: [value] for key, value in packed.items()})
        except NotImplementedError as error:  # one of mmcv's compiled ops
            raise InputError(f"{self.source}: {error}") from None
        found = sample.pred_instances.cpu().numpy()
        return np.column_stack([found.bboxes, found.scores]).astype(np.float64)[self.wanted[found.labels]]


def _unnamed_classes(model: Any) -> Sequence[str]:
    """Like MMDetection, take 80 unnamed classes to be COCO's."""
    count = next(m.num_classes for m in reversed(list(model.modules())) if hasattr(m, "num_classes"))
    return get_classes("coco") if count == 80 else [f"class {i}" for i in range(count)]
