"""What MMPose's registries import."""

from awapose_ext.plugin import checkpoint_hook, fast_training
from awapose_ext.plugin.pose import datasets, hooks, metrics, sampler, transforms

__all__ = ["checkpoint_hook", "datasets", "fast_training", "hooks", "metrics", "sampler", "transforms"]
