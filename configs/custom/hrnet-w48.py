"""The base of what `awapose prepare custom --model w48` writes: HRNet-W48, for a GPU."""

_base_ = [
    "../_base_/pose.py",
    "../_base_/models/hrnet-w48.py",
    "../_base_/data/custom.py",
    "../_base_/schedules/adam-120.py",
]

codec = dict(type="UDPHeatmap", input_size=(384, 288), heatmap_size=(96, 72), sigma=3)
model = dict(head=dict(out_channels=39), test_cfg=dict(shift_heatmap=False))  # unbiased heatmaps line up without it

train_dataloader = dict(
    batch_size=20,
    dataset=dict(
        pipeline=[
            dict(type="RandomWholeImage", prob=0.3, widest=4),
            dict(type="GetBBoxCenterScale"),
            dict(
                type="RandomHalfBody",
                min_total_keypoints=24,
                min_upper_keypoints=3,
                prob=0.5,
                upper_prioritized_prob=0.7,
            ),
            dict(type="RandomCropJitter", scale=0.35, rotation=45, rotation_prob=0.6),
            dict(type="LoadCrop", codec=None, flip_prob=0.5),
            dict(type="GenerateTarget", encoder=None),
            dict(type="PackPoseInputs"),
        ]
    ),
)
train_cfg = dict(max_epochs=120, val_interval=10)
default_hooks = dict(checkpoint=dict(interval=10, save_best="pose/PCKB-eq1@0.02", rule="greater"))
