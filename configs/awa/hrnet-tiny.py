"""A tiny HRNet that trains from scratch on a CPU in minutes. It is for trying things out, not for accuracy."""

_base_ = ["hrnet-w48.py", "../_base_/tiny.py"]

codec = dict(type="UDPHeatmap", input_size=(128, 96), heatmap_size=(32, 24), sigma=1)
model = _base_.tiny.hrnet

train_dataloader = dict(batch_size=16, num_workers=0, dataset=dict(pipeline=_base_.tiny.pose_pipeline))
val_dataloader = dict(num_workers=0)
test_dataloader = dict(num_workers=0)

optim_wrapper = dict(optimizer=dict(type="AdamW", lr=4e-3, weight_decay=0.05))
auto_scale_lr = dict(base_batch_size=16)
param_scheduler = _base_.tiny.schedule
train_cfg = dict(max_epochs=10, val_interval=5)
default_hooks = dict(checkpoint=dict(save_best="awa/PCKB-eq1@0.02"))
