"""Which models of OpenMMLab's zoos `Predictor` runs, and whether it then gives what stock gives.

Every top-down entry of MMPose's index is recognised by its file name, and must yield its config and keypoints. Then
the smallest of each distinct architecture and codec, and each common detector, gets random weights in a file of that
name that holds no config. Exits 1 if a model crashes or differs. One that is refused with a message is listed.
"""

import argparse
import logging
import re
import sys
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from mmengine.registry import DefaultScope
from random_weights import calibrate

from awapose_ext import Predictor
from awapose_ext.engines.auto import Auto
from awapose_ext.errors import InputError
from awapose_ext.formats.model_index import ZooModel, zoo_models
from awapose_ext.models.building import test_pipeline
from awapose_ext.options import Effort
from awapose_ext.plugin import zoo
from awapose_ext.plugin.checkpoints import skeleton_of

RGB = np.random.default_rng(0).integers(0, 255, (30, 40, 3), np.uint8).repeat(8, 0).repeat(8, 1)
BOXES = np.array([[20, 30, 200, 220], [150, 10, 330, 100]], np.float32)
PANORAMA = np.tile(RGB, (1, 6, 1))
CPU = torch.device("cpu")
DETECTORS = (
    *("faster-rcnn_r50_fpn_1x_coco", "mask-rcnn_r50_fpn_1x_coco", "cascade-rcnn_r50_fpn_1x_coco"),
    *("sparse-rcnn_r50_fpn_1x_coco", "retinanet_r18_fpn_1x_coco", "fcos_r50-caffe_fpn_gn-head_1x_coco"),
    *("atss_r50_fpn_1x_coco", "gfl_r50_fpn_1x_coco", "tood_r50_fpn_1x_coco", "vfnet_r50_fpn_1x_coco"),
    *("ssd300_coco", "ssdlite_mobilenetv2-scratch_8xb24-600e_coco", "centernet_r18_8xb16-crop512-140e_coco"),
    *("yolov3_mobilenetv2_8xb24-320-300e_coco", "yolox_tiny_8xb8-300e_coco", "yolof_r50-c5_8xb8-1x_coco"),
    *("rtmdet_tiny_8xb32-300e_coco", "rtmdet-ins_tiny_8xb32-300e_coco", "detr_r50_8xb2-150e_coco"),
    *("conditional-detr_r50_8xb2-50e_coco", "deformable-detr_r50_16xb2-50e_coco", "dino-4scale_r50_8xb2-12e_coco"),
)


class DiffersError(Exception):
    pass


def by_config(package: str, stem: str) -> ZooModel:
    return next(model for model in zoo_models(package) if model.config and model.config.stem == stem)


def _publish(model: Any, entry: ZooModel, folder: Path) -> Path:
    """As MMPose 0.x and MMDetection 2.x named the weights, and with nothing that says what they are."""
    state = {("keypoint_" if key.startswith("head.") else "") + key: value for key, value in model.state_dict().items()}
    torch.save(dict(meta={}, state_dict=state), folder / entry.file_name)
    return folder / entry.file_name


def _check_engine(fast: Any, plain: Any, images: torch.Tensor, prepare: bool) -> str:
    """In float32, since a random network can amplify 16-bit rounding as no trained one does. Says what ran it."""
    assert isinstance(fast, Auto)
    fast.compute_in(None)
    for stage in sorted({Effort.NONE, Effort.FULL if prepare else Effort.NONE}):
        fast.settle(stage)
        with torch.inference_mode():
            for found, wanted in zip(fast(images), plain(images), strict=True):
                if not (found - wanted).norm() <= 0.002 * wanted.norm() + 1e-6:
                    raise DiffersError(f"the fast network is {(found - wanted).norm() / wanted.norm():.1%} off")
    return "OpenVINO" if type(fast.prepared.get(images.shape[1:])).__name__ == "OpenVINO" else "torch"


def check_pose_model(entry: ZooModel, folder: Path, prepare: bool = True) -> str:
    from mmpose.apis import inference_topdown, init_model

    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope("mmpose"):
        model = init_model(Config(zoo.zoo_config(entry)), device="cpu")
        width, height = next(step["input_size"] for step in test_pipeline(model.cfg) if "input_size" in step)
        calibrate(model, (height, width))
        path = _publish(model, entry, folder)
        plain: Any = Predictor(path, backend="reference", device=CPU)
        stock = [sample.pred_instances for sample in inference_topdown(model, RGB[..., ::-1].copy(), BOXES)]
    keypoints, scores = (np.concatenate([each[key] for each in stock]) for key in ("keypoints", "keypoint_scores"))
    found = plain.predict(RGB, BOXES)
    if found.keypoints.shape != keypoints.shape or not np.allclose(
        found.scores, scores.clip(0, 1), atol=1e-4, rtol=1e-3
    ):
        raise DiffersError("the confidences are not stock's")
    if (close := (np.abs(found.keypoints - keypoints) < 0.01).mean()) < 0.9:  # random heatmaps have near ties
        raise DiffersError(f"only {close:.0%} of the coordinates are stock's")
    fast: Any = Predictor(path, device=CPU)
    if fast.predict(RGB, BOXES).keypoints.shape != keypoints.shape:
        raise DiffersError("the default back end gives another number of keypoints")
    return _check_engine(fast.pose.engine, plain.pose.engine, torch.randn(2, 3, height, width), prepare)


def check_detector(entry: ZooModel, folder: Path, prepare: bool = True) -> str:
    from mmdet.apis import inference_detector, init_detector

    from awapose_ext.models.detector import Detector

    def keep_weak_boxes(model: Any) -> None:
        for module in model.modules():
            if "score_thr" in (getattr(module, "test_cfg", None) or ()):
                module.test_cfg["score_thr"] = 0.0

    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope("mmdet"):
        model = init_detector(Config(zoo.zoo_config(entry)), device="cpu")
        calibrate(model, (320, 320))
        path = _publish(model, entry, folder)
        plain, fast = (Detector(path, None, backend, CPU) for backend in ("reference", "auto"))
        for each in (model, plain.model, fast.model):
            keep_weak_boxes(each)
        found = plain(RGB, panorama=False)
        stock = inference_detector(model, RGB[..., ::-1].copy()).pred_instances.numpy()
    expected = np.column_stack([stock.bboxes, stock.scores])
    if not len(found) or found.shape != expected.shape or not np.allclose(found, expected, atol=0.01):
        raise DiffersError("the boxes are not stock's")
    shapes = []
    fast.model.data_preprocessor.register_forward_hook(lambda _, __, batch: shapes.append(batch["inputs"].shape))
    around = fast(PANORAMA, panorama=True)
    if not len(around) or not np.isfinite(around).all() or shapes[0][3] < 6 * shapes[0][2]:
        raise DiffersError(f"a panorama goes in as {list(shapes[0])}, and gives {len(around)} boxes")
    return _check_engine(fast.engine, plain.engine, torch.randn(1, 3, 320, 384), prepare)


def _kind(config: dict[str, Any]) -> str:
    """What sets an architecture and its codec apart. Depth, width, input size and the number of keypoints do not."""
    model = config["model"]
    head, codec = model["head"], model["head"].get("decoder") or {}
    parts = [model["backbone"]["type"], (model.get("neck") or {}).get("type"), head["type"], codec.get("type")]
    parts += [key for key in ("unbiased", "use_dark") if codec.get(key)] + [codec.get("heatmap_type")]
    parts += [key for key in ("deconv_out_channels", "conv_out_channels", "debias") if head.get(key)]
    parts += ["subset" * ("output_keypoint_indices" in model["test_cfg"])]
    return " ".join(filter(None, parts))


def _bulk(node: Any) -> float:
    """Grows with a backbone's size."""
    if isinstance(node, dict | list | tuple):
        return sum(map(_bulk, node.values() if isinstance(node, dict) else node))
    return node if isinstance(node, int | float) else {"base": 1e4, "large": 2e4, "huge": 3e4}.get(node, 0)


def pose_kinds() -> Iterator[tuple[str, ZooModel | None, int]]:
    """Each kind of top-down model, its smallest entry and its number of entries. An entry's fault is a kind too."""
    kinds = defaultdict(list)
    for entry in zoo_models("mmpose"):
        if entry.config is None:
            yield f"{entry.name}: MMPose lacks its config", None, 1
        elif "TopdownPoseEstimator" in entry.config.read_text() or "topdown" in str(entry.config):
            config, found = zoo.zoo_config(entry), zoo.recognise("mmpose", entry.url)
            if found is None or found.config != entry.config:
                yield f"{entry.name}: the index gives it another entry's file", None, 1
                continue
            if skeleton_of(dict(meta={}), entry.url) is None:
                raise DiffersError(f"{entry.name}: has no skeleton")
            kinds[_kind(config)].append(
                ((_bulk(config["model"]["backbone"]), "coco" not in entry.name, entry.name), entry)
            )
    for kind, entries in kinds.items():
        yield kind, min(entries, key=lambda row: row[0])[1], len(entries)


def _outcome(check: Callable[[ZooModel, Path], str], entry: ZooModel | None) -> tuple[str, str]:
    if entry is None:
        return "absent", ""
    with tempfile.TemporaryDirectory() as folder:
        try:
            return "runs", check(entry, Path(folder))
        except InputError as error:
            return "refused", str(error).partition(": ")[2][:100]
        except Exception as error:
            return "FAILS", f"{type(error).__name__}: {str(error)[:300]}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", metavar="PATTERN", default="", help="the kinds and detectors whose names match")
    args = parser.parse_args()
    warnings.showwarning = lambda *args, **kwargs: None  # MMDetection turns the filters back on
    logging.disable(logging.WARNING)
    detectors = [(name, by_config("mmdet", name), 1) for name in DETECTORS]
    failed = False
    for title, check, rows in (("Pose", check_pose_model, pose_kinds()), ("Detector", check_detector, detectors)):
        totals: dict[str, list[int]] = defaultdict(list)
        for kind, entry, count in (row for row in rows if re.search(args.only, f"{title} {row[0]}")):
            state, detail = _outcome(check, entry)
            totals[state].append(count)
            print(f"{state:8}{count:4}  {kind}  {detail}", flush=True)
        print(f"{title}:", "; ".join(f"{s}: {len(n)} kinds, {sum(n)} entries" for s, n in totals.items()), flush=True)
        failed |= "FAILS" in totals
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
