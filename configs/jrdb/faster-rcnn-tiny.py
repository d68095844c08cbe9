"""A tiny Faster R-CNN on panoramas at a quarter of their size, which trains from scratch on a CPU in minutes."""

_base_ = [
    "../_base_/detector.py",
    "../_base_/models/faster-rcnn-tiny.py",
    "../_base_/data/jrdb-boxes.py",
    "../_base_/schedules/tiny.py",
]

model = dict(rpn_head=dict(anchor_generator=dict(scales=[3, 4.5], ratios=[1.8, 3])))

# Shrinking comes before the shift, which then has fewer pixels to move.
train_dataloader = dict(num_workers=0, batch_size=2)
_base_.train_dataloader.dataset.pipeline.insert(2, dict(type="Resize", scale_factor=0.25))
_base_.val_dataloader.dataset.pipeline[1].scale_factor = 0.25
val_dataloader = dict(num_workers=0)
test_dataloader = dict(num_workers=0, dataset=dict(pipeline=_base_.val_dataloader.dataset.pipeline))

optim_wrapper = dict(type="OptimWrapper", optimizer=dict(lr=2e-3))
auto_scale_lr = dict(base_batch_size=2)
train_cfg = dict(by_epoch=True, max_epochs=6, val_interval=3)
