"""The frozen DINOv2 of `prepare custom` on AwA-Pose, as an attempt at unseen species. Not measured there."""

_base_ = ["../custom/dinov2.py"]

data = dict(root="data/awa", protocol="seen", boxes="labels", rotation="mild")
train_dataloader = dict(dataset=dict(type="AwAPoseDataset"))
val_dataloader = test_dataloader = dict(dataset=dict(type="AwAPoseDataset"))
val_evaluator = test_evaluator = dict(prefix="awa")
train_cfg = dict(val_interval=5)
default_hooks = dict(checkpoint=dict(interval=5, save_best="awa/PCKB-eq1@0.02"))
