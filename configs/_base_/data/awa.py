"""AwA-Pose, from `awapose prepare awa`."""

_base_ = ["crops.py"]

data = dict(root="data/awa", protocol="seen", fold=1, images=None, boxes="labels")
train_dataloader = dict(dataset=dict(type="AwAPoseDataset"))
val_dataloader = dict(dataset=dict(type="AwAPoseDataset"))
test_dataloader = val_dataloader
val_evaluator = dict(type="PCKBMetric")
test_evaluator = dict(type="PCKBMetric", dump=None)
