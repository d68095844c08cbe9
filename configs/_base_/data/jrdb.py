"""JRDB-Pose, as downloaded."""

_base_ = ["crops.py"]

data = dict(root="data/jrdb", cameras="stitched", validation="paper", stride=1, boxes=None)
train_dataloader = dict(sampler=dict(type="FrameWindowSampler"), dataset=dict(type="JRDBPoseDataset"))
val_dataloader = dict(dataset=dict(type="JRDBPoseDataset"))
test_dataloader = val_dataloader
val_evaluator = dict(type="JRDBPoseMetric")
test_evaluator = dict(type="JRDBPoseMetric", dump=None)
