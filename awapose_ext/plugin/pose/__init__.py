"""What MMPose's registries import."""

from awapose_ext.plugin import checkpoint_hook, fast_training, hub, sized_epochs
from awapose_ext.plugin.pose import (
    datasets,
    dinov2,
    hooks,
    metrics,
    sampler,
    sized_dropout,
    token_head,
    training_photos,
    transforms,
    variety,
)

__all__ = [
    "checkpoint_hook",
    "datasets",
    "dinov2",
    "fast_training",
    "hooks",
    "hub",
    "metrics",
    "sampler",
    "sized_dropout",
    "sized_epochs",
    "token_head",
    "training_photos",
    "transforms",
    "variety",
]
