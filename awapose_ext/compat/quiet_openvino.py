"""OpenVINO 2026.5 sends usage statistics over the network when it is imported, unless the user has opted out.

Only its model converter does so. We read ONNX without it, and the package does without it if its import fails.
"""

import sys
from types import ModuleType

_CONVERTER = "openvino.tools.ovc"


def import_openvino() -> ModuleType:
    if "openvino" not in sys.modules:
        sys.modules[_CONVERTER] = None  # type: ignore[assignment]
        try:
            import openvino  # noqa: F401
        finally:
            del sys.modules[_CONVERTER]
    return sys.modules["openvino"]
