"""The base of what `awapose prepare custom` writes: a tiny HRNet that trains from scratch on a CPU in minutes."""

_base_ = ["../awa/hrnet-tiny.py"]

data = dict(root="data/custom", protocol=None, boxes="auto")
_base_.train_dataloader.dataset.pipeline.insert(0, dict(type="RandomWholeImage", prob=0.3))
train_dataloader = dict(dataset=dict(type="PreparedPoseDataset"))
val_dataloader = dict(dataset=dict(type="PreparedPoseDataset"))
test_dataloader = val_dataloader
val_evaluator = dict(prefix="pose")
test_evaluator = dict(prefix="pose")

train_cfg = dict(max_epochs=70, val_interval=10)
default_hooks = dict(checkpoint=dict(interval=10, save_best="pose/PCKB-eq1@0.02"))
