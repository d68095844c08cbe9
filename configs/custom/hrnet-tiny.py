"""The base of what `awapose prepare custom` writes: a tiny HRNet that trains from scratch on a CPU in minutes."""

_base_ = [
    "../_base_/pose.py",
    "../_base_/models/hrnet-tiny.py",
    "../_base_/data/custom.py",
    "../_base_/schedules/tiny.py",
]

codec = dict(type="UDPHeatmap", input_size=(128, 96), heatmap_size=(32, 24), sigma=1)
model = dict(head=dict(out_channels=39), test_cfg=dict(shift_heatmap=False))  # unbiased heatmaps line up without it

train_dataloader = dict(num_workers=0)
val_dataloader = dict(num_workers=0)
test_dataloader = dict(num_workers=0)
# The cosine ends at its best, and a few validation photos would choose an earlier epoch by chance.
train_cfg = dict(max_epochs=70, val_interval=70)
default_hooks = dict(checkpoint=dict(interval=10, save_best="pose/PCKB-eq1@0.02", rule="greater"))
