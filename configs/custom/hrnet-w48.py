"""The base of what `awapose prepare custom --model w48` writes: HRNet-W48, for a GPU."""

_base_ = ["../awa/hrnet-w48-improved.py"]

data = dict(root="data/custom", protocol=None, boxes="auto")
init = dict(checkpoint=None)  # AP-10K's keypoints have no known match in yours; the backbone starts from ImageNet
_base_.train_dataloader.dataset.pipeline.insert(0, dict(type="RandomWholeImage", prob=0.3))
train_dataloader = dict(dataset=dict(type="PreparedPoseDataset"))
val_dataloader = dict(dataset=dict(type="PreparedPoseDataset"))
test_dataloader = val_dataloader
val_evaluator = dict(prefix="pose")
test_evaluator = dict(prefix="pose")

train_cfg = dict(max_epochs=120, val_interval=10)
default_hooks = dict(checkpoint=dict(interval=10, save_best="pose/PCKB-eq1@0.02"))
