"""A tiny Faster R-CNN for AwA-Pose's boxes, which trains from scratch on a CPU in minutes."""

_base_ = [
    "../_base_/detector.py",
    "../_base_/models/faster-rcnn-tiny.py",
    "../_base_/data/awa-boxes.py",
    "../_base_/schedules/tiny.py",
]


train_dataloader = dict(num_workers=0, batch_size=8)
_base_.train_dataloader.dataset.pipeline[2].scale = (192, 144)
_base_.val_dataloader.dataset.pipeline[1].scale = (192, 144)
val_dataloader = dict(num_workers=0)
test_dataloader = dict(num_workers=0, dataset=dict(pipeline=_base_.val_dataloader.dataset.pipeline))

optim_wrapper = dict(type="OptimWrapper", optimizer=dict(lr=2e-3))
auto_scale_lr = dict(base_batch_size=8)
train_cfg = dict(by_epoch=True, max_epochs=6, val_interval=3)
