"""From a path or a URL to a model."""

from collections.abc import Collection
from pathlib import Path

import torch

from awapose_ext.compat.downloads import fetch
from awapose_ext.engines.auto import make_engine
from awapose_ext.errors import InputError
from awapose_ext.models.decoding import Decoder
from awapose_ext.models.pose_model import PoseModel
from awapose_ext.models.pose_spec import load_pose_network
from awapose_ext.models.protocols import BoxFinder
from awapose_ext.skeletons import Skeleton


def load_pose_model(source: str, config: str | Path | None, backend: str, device: torch.device) -> PoseModel:
    if (path := fetch(source)).suffix.lower() == ".onnx":
        from awapose_ext.models.onnx_file import load_onnx  # a GPU machine may lack onnx

        if config is not None:
            raise InputError(f"{source}: an ONNX file holds its own settings; leave out --pose-config")
        return load_onnx(path, backend)
    network, spec, structure = load_pose_network(source, config)
    engine, decoder = make_engine(network, backend, device, structure), Decoder(network.head, spec)
    return PoseModel(source, spec, engine, decoder, network.nest, lambda: network.digest + structure, device)


def load_detector(
    source: str,
    config: str | Path | None,
    backend: str,
    device: torch.device,
    skeleton: Skeleton,
    classes: Collection[str] | None = None,
) -> BoxFinder:
    """It finds those `classes`, or by default the people or the quadrupeds that the skeleton is for."""
    from awapose_ext.models.detector import Detector, classes_for  # importing mmdet takes a second

    detector = Detector(source, config, backend, device)
    detector.keep_classes(classes or classes_for(skeleton), required=bool(classes))
    return detector
