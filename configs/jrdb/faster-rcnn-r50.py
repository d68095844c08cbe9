"""Faster R-CNN R50-FPN on whole panoramas at their native size, with the report's schedule."""

_base_ = ["../_base_/detector.py", "../_base_/models/faster-rcnn-r50.py", "../_base_/data/jrdb-boxes.py"]

optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="SGD", lr=0.02, momentum=0.9, weight_decay=1e-4))
auto_scale_lr = dict(enable=True, base_batch_size=16)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.001, end=1500, by_epoch=False),
    dict(type="MultiStepLR", milestones=[30, 45], gamma=0.1),
]
train_cfg = dict(by_epoch=True, max_epochs=50, val_interval=1)
