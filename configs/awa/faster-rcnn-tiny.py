"""A tiny Faster R-CNN for AwA-Pose's boxes, which trains from scratch on a CPU in minutes."""

_base_ = ["faster-rcnn-r50.py", "../_base_/tiny.py"]

model = _base_.tiny.faster_rcnn

train_dataloader = dict(num_workers=0, batch_size=8)
_base_.train_dataloader.dataset.pipeline[2].scale = (192, 144)
_base_.val_dataloader.dataset.pipeline[1].scale = (192, 144)
val_dataloader = dict(num_workers=0)
test_dataloader = dict(num_workers=0, dataset=dict(pipeline=_base_.val_dataloader.dataset.pipeline))

optim_wrapper = dict(optimizer=dict(_delete_=True, type="AdamW", lr=2e-3, weight_decay=0.05))
auto_scale_lr = dict(base_batch_size=8)
param_scheduler = _base_.tiny.schedule
train_cfg = dict(max_epochs=6, val_interval=3)
