"""What MMDetection's registries import."""

from awapose_ext.plugin import checkpoint_hook, fast_training, hub, sized_epochs
from awapose_ext.plugin.detection import datasets, transforms

__all__ = ["checkpoint_hook", "datasets", "fast_training", "hub", "sized_epochs", "transforms"]
