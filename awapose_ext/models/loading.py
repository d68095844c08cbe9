"""From a name, a path or a URL to a model."""

from collections.abc import Collection
from pathlib import Path

import torch

from awapose_ext.compat.downloads import fetch
from awapose_ext.engines.auto import make_engine
from awapose_ext.errors import InputError
from awapose_ext.formats.model_index import resolve
from awapose_ext.models.decoding import Decoder
from awapose_ext.models.pose_model import PoseModel
from awapose_ext.models.pose_spec import load_pose_network
from awapose_ext.models.protocols import BoxFinder
from awapose_ext.options import is_hub_detector
from awapose_ext.skeletons import Skeleton


def load_pose_model(source: str, config: str | Path | None, backend: str, device: torch.device) -> PoseModel:
    source = resolve(source)
    if (path := fetch(source)).suffix.lower() == ".onnx":
        from awapose_ext.models.onnx_file import load_onnx  # a GPU machine may lack onnx

        if config is not None:
            raise InputError(f"{source}: an ONNX file holds its own settings; leave out --pose-config")
        return load_onnx(path, backend)
    network, spec, structure, training = load_pose_network(source, config)
    engine, decoder = make_engine(network, backend, device), Decoder(network.head, spec)
    return PoseModel(source, spec, engine, decoder, network.nest, lambda: network.digest + structure, device, training)


def load_detector(
    source: str,
    config: str | Path | None,
    backend: str,
    device: torch.device,
    skeleton: Skeleton,
    classes: Collection[str] | None = None,
) -> BoxFinder:
    """It finds those `classes`, or by default the people or the animals that its name or the skeleton is for."""
    from awapose_ext.models import detector as stock  # importing mmdet takes a second

    wanted, detector = stock.classes_for(skeleton), None
    if is_hub_detector(source):
        from awapose_ext.models.hub_detector import DETR, HubDetector

        if config is not None:
            raise InputError(f"{source}: needs no config; leave out --detector-config")
        named = {"people": stock.PEOPLE, "animals": stock.ANIMALS}
        wanted, is_folder = named.get(source, wanted), source not in named
        detector = HubDetector(source if is_folder else DETR, backend, device, people=wanted == stock.PEOPLE)
    found = detector or stock.Detector(resolve(source, "mmdet"), config, backend, device)
    found.keep_classes(classes or wanted, required=bool(classes))
    return found
