"""Faster R-CNN R50-FPN on AwA-Pose's boxes, with MMDetection's 1x schedule. The paper has no detector."""

_base_ = ["../_base_/detector.py", "../_base_/models/faster-rcnn-r50.py", "../_base_/data/awa-boxes.py"]

optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="SGD", lr=0.02, momentum=0.9, weight_decay=1e-4))
auto_scale_lr = dict(enable=True, base_batch_size=16)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.001, end=500, by_epoch=False),
    dict(type="MultiStepLR", milestones=[8, 11], gamma=0.1),
]
train_cfg = dict(by_epoch=True, max_epochs=12, val_interval=1)
