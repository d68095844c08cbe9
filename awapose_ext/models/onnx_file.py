"""A pose model as one ONNX file: from normalised crops to the head's outputs, with a `PoseSpec` as metadata."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from google.protobuf.message import DecodeError
from mmengine.config import ConfigDict
from mmpose.registry import MODELS
from torch import Tensor

from awapose_ext.engines.auto import Fixed
from awapose_ext.engines.network import Network
from awapose_ext.engines.openvino_engine import OpenVINO, to_onnx
from awapose_ext.engines.precision import low_precision
from awapose_ext.errors import InputError
from awapose_ext.formats.files import FORMAT_VERSION_KEY, check_size, check_version, decode_json, encode_json
from awapose_ext.models.building import building, for_inference
from awapose_ext.models.decoding import Decoder
from awapose_ext.models.pose_model import PoseModel
from awapose_ext.models.pose_spec import PoseSpec, Training
from awapose_ext.plugin.checkpoints import BOX_GROWTH, TRAINED_ON
from awapose_ext.tracking.search import checked_growth

VERSION = 1
_LARGEST_PROTOBUF = 2**31 - 1


def export_onnx(network: Network, spec: PoseSpec, training: Training) -> onnx.ModelProto:
    width, height = spec.input_size
    network.fold_norms()
    model = onnx.load_model_from_string(to_onnx(network, torch.zeros(1, 3, height, width)))
    nesting = network.nest(list(range(len(model.graph.output))))  # type: ignore[arg-type]
    metadata = {FORMAT_VERSION_KEY: VERSION, "skeleton": spec.skeleton, "spec": spec, "outputs": nesting}
    metadata |= {BOX_GROWTH: training.box_growth, TRAINED_ON: sorted(training.photos)}
    onnx.helper.set_model_props(model, {key: encode_json(value).decode() for key, value in metadata.items()})
    return model


def _tuples(node: Any) -> Any:
    """JSON has no tuples, and some heads insist on them."""
    if isinstance(node, dict):
        return {key: _tuples(value) for key, value in node.items()}
    return (
        tuple(map(_tuples, node)) if isinstance(node, list) and all(isinstance(n, int | float) for n in node) else node
    )


def load_onnx(path: Path, backend: str) -> PoseModel:
    """It runs on the CPU, with OpenVINO. It is read from memory, so it cannot pull in other files as external data."""
    check_size(path, _LARGEST_PROTOBUF)
    data, cpu = path.read_bytes(), torch.device("cpu")
    try:
        metadata = {entry.key: entry.value.encode() for entry in onnx.load_model_from_string(data).metadata_props}
    except DecodeError:
        raise InputError(f"{path}: is not an ONNX file, or is damaged or cut short") from None
    if not {FORMAT_VERSION_KEY, "spec", "outputs"} <= metadata.keys():
        raise InputError(f"{path}: does not say how to crop and decode; make it with `awapose export`")
    check_version(decode_json(metadata[FORMAT_VERSION_KEY], path), VERSION, path)
    spec: PoseSpec = decode_json(metadata["spec"], path, PoseSpec)
    nesting = decode_json(metadata["outputs"], path, int | list[int])
    bf16 = backend != "reference" and low_precision(cpu) is not None
    with building("mmpose", path):
        head = MODELS.build(ConfigDict(_tuples(for_inference(spec.head, "mmpose", path, trusted=False))))
        engine = Fixed(
            OpenVINO.from_onnx(data, (3, *spec.input_size[::-1]), bf16), f"onnx {'bfloat16' if bf16 else 'float32'}"
        )

    def nest(flat: Sequence[Tensor]) -> Any:
        return flat[0] if isinstance(nesting, int) else list(flat)

    growth = checked_growth(decode_json(metadata.get(BOX_GROWTH, b"null"), path))
    training = Training(growth, decode_json(metadata.get(TRAINED_ON, b"[]"), path, frozenset[str]))
    digest = hashlib.sha256(data).hexdigest()
    return PoseModel(path, spec, engine, Decoder(head, spec), nest, lambda: digest, cpu, training)
