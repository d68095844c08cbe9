"""DETR, trained on COCO, from the Hugging Face hub. It runs as MMDetection's own DETR."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from awapose_ext.errors import InputError
from awapose_ext.formats.files import read_json
from awapose_ext.formats.model_index import zoo_models
from awapose_ext.geometry import boxes, cylinder
from awapose_ext.models.detector import Detector
from awapose_ext.plugin import zoo
from awapose_ext.plugin.checkpoints import Checkpoint
from awapose_ext.plugin.hub import SCHEME, hub_file, hub_weights
from awapose_ext.poses import Array

DETR = f"{SCHEME}facebook/detr-resnet-50"
_ADVICE = "It needs config.json and model.safetensors. Then give that folder as --detector."
_RENAMED = {
    r"model\.backbone\.conv_encoder\.model\.": "backbone.",
    r"model\.input_projection\.": "neck.convs.0.conv.",
    r"model\.query_position_embeddings\.": "query_embedding.",
    r"model\.decoder\.layernorm\.": "decoder.post_norm.",
    r"^model\.": "",
    r"self_attn_layer_norm": "norms.0",
    r"encoder_attn_layer_norm": "norms.1",
    r"(encoder\..*)final_layer_norm": r"\1norms.1",
    r"final_layer_norm": "norms.2",
    r"\.self_attn\.": ".self_attn.attn.",
    r"\.encoder_attn\.": ".cross_attn.attn.",
    r"\.fc1\.": ".ffn.layers.0.0.",
    r"\.fc2\.": ".ffn.layers.1.",
    r"class_labels_classifier": "bbox_head.fc_cls",
    r"bbox_predictor\.layers\.0": "bbox_head.reg_ffn.layers.0.0",
    r"bbox_predictor\.layers\.1": "bbox_head.reg_ffn.layers.1",
    r"bbox_predictor\.layers\.2": "bbox_head.fc_reg",
}
_WINDOW = 5 / 3
"""The shape of the pieces of a panorama: the widest that DETR was trained on at its full height."""
_CORE = 0.72
"""The share of a piece that it answers for. The rest keeps those at its edges whole."""


def _for_mmdet(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    state = {}
    for key, tensor in weights.items():
        for old, new in _RENAMED.items():
            key = re.sub(old, new, key)
        state[key] = tensor
    for key in [key for key in state if ".q_proj." in key]:
        parts = [state.pop(key.replace("q_proj", name)) for name in ("q_proj", "k_proj", "v_proj")]
        state[key.replace("q_proj.", "in_proj_")] = torch.cat(parts)
    return state


class _Transformer(nn.Module):
    """From the features of one image without padding to the last layer's queries. Boxes need float32, so come later."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, features: tuple[Tensor, ...]) -> Tensor:
        unpadded = SimpleNamespace(batch_input_shape=(1, 1), img_shape=(1, 1))
        contiguous = tuple(each.contiguous() for each in features)
        return type(self.model).forward_transformer(self.model, contiguous, [unpadded])["hidden_states"][-1]


class HubDetector(Detector):
    """`source` is `DETR`, or a folder with a copy of its files.

    A box's score is the sum over the classes that are kept, since an animal that COCO lacks may look like several.
    """

    def __init__(self, source: str, backend: str, device: torch.device, people: bool) -> None:
        # A scene's people are often small, and DETR gives parts of them and things beside them scores up to about 0.75.
        self.short_side, self.power = (800, 4) if people else (600, 1)
        super().__init__(source, None, backend, device)
        self.structure += f"summed classes to the power {self.power}, in windows of {_WINDOW} and {_CORE}"
        decode = self.model.bbox_head._predict_by_feat_single
        self.model.bbox_head._predict_by_feat_single = lambda logits, *rest, **options: decode(
            self._pool(logits), *rest, **options
        )

    def _read(self, source: Any, config_file: str | Path | None) -> tuple[Checkpoint, dict[str, Any], bool]:
        settings = read_json(path := hub_file(source, "config.json", _ADVICE))
        if not isinstance(settings, dict) or settings.get("model_type") != "detr" or "id2label" not in settings:
            raise InputError(f"{path}: is not the config of a DETR model")
        classes = [settings["id2label"].get(str(i), "N/A") for i in range(len(settings["id2label"]))]
        config = zoo.zoo_config(next(m for m in zoo_models("mmdet") if m.name == "detr_r50_8xb2-150e_coco"))
        config["model"]["bbox_head"]["num_classes"] = len(classes)
        config["test_dataloader"]["dataset"]["pipeline"][1]["scale"] = (
            round(self.short_side * _WINDOW),
            self.short_side,
        )
        weights = _for_mmdet(hub_weights(source, _ADVICE))
        return dict(meta=dict(dataset_meta=dict(classes=classes)), state_dict=weights), config, True

    def _dense_part(self) -> nn.Module:
        return _Transformer(self.model)

    def _take_dense(self, outputs: Callable[[], Any]) -> None:
        self.model.forward_transformer = lambda *_: dict(hidden_states=outputs()[None])

    def _pool(self, logits: Tensor) -> Tensor:
        """Give the first kept class the probability of them all. `logits` is (queries, classes + 1)."""
        kept = torch.from_numpy(np.flatnonzero(self.wanted)).to(logits.device)
        pooled = logits.index_fill(1, kept, -math.inf)
        pooled[:, kept[0]] = logits[:, kept].logsumexp(dim=1)
        return pooled

    def _detect(self, rgb: Array, panorama: bool) -> Array:
        found = super()._detect(rgb, panorama)
        found[:, 4] **= self.power
        return found

    def _detect_around(self, rgb: Array) -> Array:
        """In overlapping windows at DETR's own size. It has 100 boxes for an image, and misses small people."""
        height, width = rgb.shape[:2]
        window = min(round(_WINDOW * height), width)
        count = math.ceil(width / (_CORE * window))
        parts = []
        for middle in (np.arange(count) + 0.5) * width / count:
            left = round(middle - window / 2)
            found = self._detect(cylinder.columns(rgb, left, left + window), False) + np.array([left, 0, left, 0, 0])
            # With a little to spare, since two windows may disagree on the side that a person is on.
            parts.append(found[np.abs(boxes.centres(found[:, :4])[:, 0] - middle) <= 0.52 * width / count])
        return np.concatenate(parts)
