"""A tiny Faster R-CNN on panoramas at a quarter of their size, which trains from scratch on a CPU in minutes."""

_base_ = ["faster-rcnn-r50.py", "../_base_/tiny.py"]

model = _base_.tiny.faster_rcnn
model.rpn_head.anchor_generator.update(scales=[3, 4.5], ratios=[1.8, 3])

# Shrinking comes before the shift, which then has fewer pixels to move.
train_dataloader = dict(num_workers=0, batch_size=2)
_base_.train_dataloader.dataset.pipeline.insert(2, dict(type="Resize", scale_factor=0.25))
_base_.val_dataloader.dataset.pipeline[1].scale_factor = 0.25
val_dataloader = dict(num_workers=0)
test_dataloader = dict(num_workers=0, dataset=dict(pipeline=_base_.val_dataloader.dataset.pipeline))

optim_wrapper = dict(optimizer=dict(_delete_=True, type="AdamW", lr=2e-3, weight_decay=0.05))
auto_scale_lr = dict(base_batch_size=2)
param_scheduler = _base_.tiny.schedule
train_cfg = dict(max_epochs=6, val_interval=3)
