"""The runtime of every detector config: the hooks, and the settings that are made in one place."""

_base_ = ["mmdet::_base_/default_runtime.py"]
custom_imports = dict(imports=["awapose_ext"])

# Wherever a `data` key is None, it is the top-level one.
linked = dict(data="data")
fast = True

val_cfg = dict()
test_cfg = dict()
default_hooks = dict(
    checkpoint=dict(type="SafeCheckpointHook", max_keep_ckpts=2, save_best="coco/bbox_mAP", rule="greater"),
    fast=dict(type="FastTrainingHook"),
)
