"""HRNet-W48 on AwA-Pose, with the recipe in the authors' code."""

_base_ = [
    "../_base_/pose.py",
    "../_base_/models/hrnet-w48.py",
    "../_base_/data/awa.py",
    "../_base_/schedules/adam-120.py",
]

codec = dict(type="MSRAHeatmap", input_size=(384, 288), heatmap_size=(96, 72), sigma=3)
model = dict(head=dict(out_channels=39))

train_dataloader = dict(
    batch_size=20,
    dataset=dict(
        pipeline=[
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
train_cfg = dict(max_epochs=120, val_interval=5)
default_hooks = dict(checkpoint=dict(interval=5, save_best="awa/PCKB@0.0005", rule="greater"))
