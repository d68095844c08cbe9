"""The runtime of every pose config: the hooks, and the settings that are made in one place."""

_base_ = ["mmpose::_base_/default_runtime.py"]
custom_imports = dict(imports=["awapose_ext"])

# Wherever one of these keys is None, it is the top-level setting named here.
linked = dict(data="data", codec="codec", encoder="codec", decoder="codec")
fast = True
init = dict(checkpoint=None, head="match")  # also `table` and `source`: see NearestMatchInitHook

default_hooks = dict(
    checkpoint=dict(type="SafeCheckpointHook", max_keep_ckpts=2),
    nearest_match=dict(type="NearestMatchInitHook"),
    skeleton_check=dict(type="SkeletonCheckHook"),
    training_photos=dict(type="TrainingPhotosHook"),
    fast=dict(type="FastTrainingHook"),
)
