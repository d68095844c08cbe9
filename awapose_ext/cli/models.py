"""The options that `predict` and `submit` share."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from awapose_ext.allocator import keep_freed_memory, lasting_objects
from awapose_ext.errors import InputError
from awapose_ext.formats.files import check_size
from awapose_ext.formats.model_index import resolve
from awapose_ext.limits import MAX_CHECKPOINT_BYTES
from awapose_ext.options import BACKENDS, DETECTION_THRESHOLD, is_hub_detector
from awapose_ext.urls import is_url

if TYPE_CHECKING:
    from awapose_ext.predictor import Predictor

POSE_HELP = "a top-down checkpoint, ONNX file or URL, or a name in MMPose's zoo, such as animal or human"


def score(text: str) -> float:
    if not 0 <= (value := float(text)) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 1")
    return value


def add_model_arguments(parser: argparse.ArgumentParser, required: bool = True) -> None:
    group = parser.add_argument_group("models")
    group.add_argument("--pose", required=required, metavar="CKPT", help=POSE_HELP)
    group.add_argument(
        "--detector", metavar="CKPT", help="animals, people, or an MMDetection checkpoint, URL or name in its zoo"
    )
    for model in ("pose", "detector"):
        group.add_argument(f"--{model}-config", type=Path, metavar="FILE", help="for a checkpoint that holds no config")
    group.add_argument(
        "--detection-threshold",
        type=score,
        default=DETECTION_THRESHOLD,
        metavar="SCORE",
        help="leave out boxes that score less (default: %(default)s)",
    )
    group.add_argument(
        "--classes", nargs="+", metavar="NAME", help="the detector's classes to keep (default: to suit the skeleton)"
    )
    group.add_argument("--backend", choices=BACKENDS, default="auto", help="how to run them (default: %(default)s)")
    group.add_argument("--device", help="cpu, cuda or cuda:N (default: this process's GPU, if there is one)")


def model_files(args: argparse.Namespace) -> list[Path]:
    """The local files among the options, checked before the seconds that importing torch takes."""
    if (args.detector_config or args.classes) and not args.detector:
        raise InputError("--detector-config and --classes need --detector")
    detector = None if args.detector is None or is_hub_detector(args.detector) else resolve(args.detector, "mmdet")
    given = (resolve(args.pose), detector, args.pose_config, args.detector_config)
    files = [Path(name) for name in given if name is not None and not is_url(name)]
    for path in files:
        check_size(path, MAX_CHECKPOINT_BYTES)
    return files


@lasting_objects()
def load_predictor(args: argparse.Namespace, **settings: Any) -> Predictor:
    from awapose_ext.predictor import Predictor

    predictor = Predictor(
        args.pose,
        args.detector,
        pose_config=args.pose_config,
        detector_config=args.detector_config,
        device=args.device,
        backend=args.backend,
        detection_threshold=args.detection_threshold,
        classes=args.classes,
        **settings,
    )
    if predictor.device.type == "cpu":
        keep_freed_memory()
    return predictor
