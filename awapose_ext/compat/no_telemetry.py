"""OpenVINO 2026.5 and ONNX Runtime 1.32 send usage statistics over the network unless the user has opted out."""

import os
import sys
from importlib import import_module
from types import ModuleType

from awapose_ext.errors import InputError

_CONVERTER = "openvino.tools.ovc"


def import_openvino() -> ModuleType:
    """Only the model converter sends any, as it is imported. We need none, and the package does without it."""
    if "openvino" not in sys.modules:
        sys.modules[_CONVERTER] = None  # type: ignore[assignment]
        try:
            import_module("openvino")
        except ImportError as error:
            raise InputError(f"OpenVINO cannot be imported ({error}); pip install openvino") from None
        finally:
            del sys.modules[_CONVERTER]
    return sys.modules["openvino"]


def import_onnxruntime(module: str = "onnxruntime") -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    return import_module(module)
