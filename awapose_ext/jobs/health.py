"""The checks behind `awapose doctor`. Each does the real thing, since a version number proves little here."""

import io
import os
import platform
import shutil
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module, metadata

from awapose_ext import shipped

_REINSTALL = "reinstall into a new virtual environment, with `make setup` or `pip install` of the project"
_OTHER_TORCH = (
    "install a torch and a torchvision built for this card and its driver: https://pytorch.org/get-started/locally/. "
    "An older card, such as a V100 or P100, needs a build for an older CUDA"
)
_PACKAGES = ("awapose_ext", "torch", "torchvision", "numpy", "mmengine", "mmpose", "mmdet", "openmim", "openvino", "av")


@dataclass(frozen=True)
class Finding:
    """`fix` is set if something is wrong."""

    subject: str
    state: str
    fix: str | None = None


def _device() -> str:
    from awapose_ext.jobs import device_trial

    devices = device_trial.devices()
    if devices[0].type == "cpu" and shutil.which("nvidia-smi"):
        listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
        if "GPU" in listed and "CUDA_VISIBLE_DEVICES" not in os.environ:
            raise RuntimeError("the machine has an NVIDIA GPU, which this torch cannot use")
    states = []
    for device in devices:
        name = device_trial.describe(device)
        try:
            states.append(f"{name}: trains and predicts in {device_trial.try_model(device)}")
        except Exception as error:  # the message must say which device it is
            raise RuntimeError(f"{name}: {error}") from None
    return "; ".join(states)


def _ops() -> str:
    from mmcv import _ext

    from awapose_ext.jobs import device_trial

    for device in device_trial.devices():
        device_trial.try_ops(device)
    return "NMS and RoIAlign from torchvision" if _ext.__file__.endswith(".py") else "full mmcv's compiled ops"


def _checkpoints() -> str:
    import mmengine.runner  # noqa: F401  # its import applies the patch
    import torch
    from mmengine.logging import HistoryBuffer

    file = io.BytesIO()
    torch.save(HistoryBuffer([1.0], [1]), file)
    file.seek(0)
    torch.load(file, weights_only=True)
    return "load with torch's safe loading on"


def _configs() -> str:
    from mmengine.config import Config

    paths = shipped.config_paths()
    for name in ("awa/hrnet-w48.py", "jrdb/faster-rcnn-r50.py"):
        Config.fromfile(shipped.config_path(name))
    return f"{len(paths)} in {shipped.CONFIGS}"


def _mim() -> str:
    result = subprocess.run([*shipped.mim_command(), "--help"], capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr.strip().rpartition("\n")[2])
    return "runs"


def _imports(*modules: str) -> Callable[[], str]:
    def check() -> str:
        for module in modules:
            import_module(module)
        return "imports"

    return check


def _openvino() -> str:

    from awapose_ext.engines.openvino_engine import core

    return str(core().get_property("CPU", "FULL_DEVICE_NAME")).strip()


_CHECKS = (
    (
        "OpenCV",
        _imports("cv2"),
        "on a server without a desktop, install its libraries: apt install libgl1 libglib2.0-0",
    ),
    (
        "xtcocotools",
        _imports("xtcocotools.mask"),
        "it was built for another NumPy. On Python 3.11: pip install 'numpy<2'. On 3.12: run `make setup`",
    ),
    ("mmcv ops", _ops, f"torch and torchvision must be of one release, and mmcv must be 2.1.0; {_REINSTALL}"),
    ("MMPose plugin", _imports("mmpose.models", "awapose_ext.plugin.pose"), _REINSTALL),
    ("MMDetection plugin", _imports("mmdet.models", "awapose_ext.plugin.detection"), _REINSTALL),
    ("Device", _device, _OTHER_TORCH),
    ("Checkpoints", _checkpoints, _REINSTALL),
    ("Configs", _configs, "pip install 'setuptools<81', or " + _REINSTALL),
    ("mim", _mim, "pip install openmim==0.3.7 'setuptools<81'"),
    ("OpenVINO", _openvino, "pip install --force-reinstall openvino"),
    ("Video", _imports("av"), "pip install --force-reinstall av"),
)


def examine() -> Iterator[Finding]:
    yield Finding("Python", platform.python_version())
    for package in _PACKAGES:
        try:
            yield Finding(package, metadata.version(package))
        except metadata.PackageNotFoundError:
            yield Finding(package, "not installed", _REINSTALL)
    for subject, check, fix in _CHECKS:
        try:
            yield Finding(subject, check())
        except Exception as error:  # a broken installation fails in any way
            yield Finding(subject, f"{type(error).__name__}: {str(error).strip()[:300]}", fix)
