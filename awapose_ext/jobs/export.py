"""The job behind `awapose export`, with its optional int8 calibration."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from awapose_ext.compat.no_telemetry import import_onnxruntime
from awapose_ext.engines.openvino_engine import INPUT
from awapose_ext.errors import InputError
from awapose_ext.formats.files import write_bytes
from awapose_ext.formats.images import read_image
from awapose_ext.jobs.inputs import find_images
from awapose_ext.models.loading import load_detector
from awapose_ext.models.onnx_file import export_onnx
from awapose_ext.models.pose_model import crop_subjects
from awapose_ext.models.pose_spec import PoseSpec, load_pose_network
from awapose_ext.models.protocols import Subject
from awapose_ext.preparation.prepared_set import PreparedSet
from awapose_ext.tracking.selection import DETECTION_THRESHOLD, select_boxes

log = logging.getLogger(__name__)

CALIBRATION_CROPS = 32
_CPU = torch.device("cpu")


def _labelled_subjects(path: Path) -> Iterator[Subject]:
    prepared = PreparedSet.open(path)
    poses = prepared.subjects()
    for row in np.random.default_rng(0).permutation(len(poses)):
        yield Subject(prepared.read_photo(poses.image_ids[row]), poses.boxes[row], None)


def _photo_subjects(inputs: Sequence[Path], detector: str | None, spec: PoseSpec) -> Iterator[Subject]:
    find = None if detector is None else load_detector(detector, None, "auto", _CPU, spec.skeleton)
    paths = find_images(inputs)
    for i in np.random.default_rng(0).permutation(len(paths)):
        rgb = read_image(paths[i])
        whole = np.array([[0, 0, rgb.shape[1], rgb.shape[0]]])
        for box in whole if find is None else select_boxes(find(rgb, False), DETECTION_THRESHOLD, None)[:4]:
            yield Subject(rgb, box[:4], None)


def _last_layers(graph: onnx.GraphProto) -> list[str]:
    """The nodes that make the outputs. A heatmap's peak is too flat for 8 bits."""
    outputs = {output.name for output in graph.output}
    return [node.name for node in graph.node if outputs & set(node.output)]


def quantise(model: onnx.ModelProto, crops: torch.Tensor) -> onnx.ModelProto:
    """Convolutions in 8 bits, with the ranges that their inputs take on these (N, 3, H, W) crops."""
    quantization = import_onnxruntime("onnxruntime.quantization")
    batches = ({INPUT: crop.numpy()} for crop in crops.split(1))

    class Reader(quantization.CalibrationDataReader):  # type: ignore[name-defined]
        def get_next(self) -> dict[str, Any] | None:
            return next(batches, None)

    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(model, source)
        logging.disable(logging.WARNING)  # its advice on preprocessing, which folding the norms has followed
        try:
            quantization.quantize_static(
                source,
                target,
                Reader(),
                op_types_to_quantize=["Conv"],
                nodes_to_exclude=_last_layers(model.graph),
                per_channel=True,
                activation_type=quantization.QuantType.QUInt8,
                extra_options=dict(OpTypesToExcludeOutputQuantization=["Conv"], QuantizeBias=False),
            )
        finally:
            logging.disable(logging.NOTSET)
        return onnx.load(target)


def export(
    checkpoint: str, out: Path, *, config: Path | None = None, int8: Sequence[Path] = (), detector: str | None = None
) -> PoseSpec:
    """Write a pose checkpoint as ONNX. `int8` is a label file, or photos and folders, to calibrate on."""
    network, spec, _, training = load_pose_network(checkpoint, config)
    crops = []
    if int8:
        labelled = len(int8) == 1 and int8[0].suffix.lower() == ".json"
        subjects = _labelled_subjects(int8[0]) if labelled else _photo_subjects(int8, detector, spec)
        crops = [crop_subjects([subject], spec, _CPU)[0] for subject in islice(subjects, CALIBRATION_CROPS)]
        if not crops:
            raise InputError(f"{int8[0]}: has no animal or person to calibrate on")
        log.info("Calibrating on %d crops", len(crops))
    try:
        model = export_onnx(network, spec, training)
    except (RuntimeError, TypeError) as error:
        raise InputError(f"{checkpoint}: cannot be written as ONNX: {str(error).splitlines()[0]}") from None
    write_bytes(out, (quantise(model, torch.cat(crops)) if crops else model).SerializeToString())
    return spec
