"""AwA-Pose and JRDB-Pose for MMPose and MMDetection.

Importing this package is all that a plugin user needs, before or after MMPose or MMDetection. It does not import torch:
the patches and the registered components wait for the modules that they belong to.
"""

from typing import TYPE_CHECKING, Any

import wrapt

from awapose_ext import compat, plugin

if TYPE_CHECKING:
    from awapose_ext.poses import Poses
    from awapose_ext.predictor import Predictor
    from awapose_ext.preparation.config_file import ConfigFolder, shipped_config

__version__ = "0.2.0.dev0"
__all__ = ["ConfigFolder", "Poses", "Predictor", "shipped_config"]

for _module, _hook in (*compat.PATCHES, *plugin.REGISTRATIONS):
    wrapt.register_post_import_hook(_hook, _module)


def __getattr__(name: str) -> Any:
    from importlib import import_module

    homes = {"Predictor": "predictor", "Poses": "poses"}
    homes |= dict.fromkeys(("ConfigFolder", "shipped_config"), "preparation.config_file")
    if name not in homes:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"awapose_ext.{homes[name]}"), name)
