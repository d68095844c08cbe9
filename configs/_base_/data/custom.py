"""Your own labels, from `awapose prepare custom`."""

_base_ = ["crops.py"]

data = dict(root="data/custom", protocol=None, fold=1, images=None, boxes="auto", rotation="auto")
train_dataloader = dict(dataset=dict(type="PreparedPoseDataset"))
val_dataloader = dict(dataset=dict(type="PreparedPoseDataset"))
test_dataloader = val_dataloader
val_evaluator = dict(type="PCKBMetric", prefix="pose")
test_evaluator = dict(type="PCKBMetric", prefix="pose", dump=None)

_base_.train_dataloader.dataset.pipeline.insert(0, dict(type="RandomWholeImage", prob=0.3, widest=4))
