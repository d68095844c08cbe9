"""What is registered with MMPose and MMDetection: thin adapters over the torch-free packages."""

from collections.abc import Callable
from types import ModuleType


def _register(module: str, registries: tuple[str, ...]) -> Callable[[ModuleType], None]:
    """Have each registry import `module` when it is next asked for anything, as it does for its own components."""

    def add_location(registry_module: ModuleType) -> None:
        for name in registries:
            registry = getattr(registry_module, name)
            registry._locations, registry._imported = [*registry._locations, module], False

    return add_location


REGISTRATIONS = (
    (
        "mmpose.registry",
        _register("awapose_ext.plugin.pose", ("DATASETS", "DATA_SAMPLERS", "TRANSFORMS", "MODELS", "METRICS", "HOOKS")),
    ),
    ("mmdet.registry", _register("awapose_ext.plugin.detection", ("DATASETS", "DATA_SAMPLERS", "TRANSFORMS", "HOOKS"))),
)
