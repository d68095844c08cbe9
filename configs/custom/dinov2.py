"""The default base of what `awapose prepare custom` writes: a frozen DINOv2, whose head trains on a CPU in minutes."""

_base_ = [
    "../_base_/pose.py",
    "../_base_/models/dinov2.py",
    "../_base_/data/custom.py",
    "../_base_/schedules/dinov2.py",
]

codec = dict(type="UDPHeatmap", input_size=(224, 224), heatmap_size=(32, 32), sigma=2 / 3, blur_kernel_size=3)
model = dict(head=dict(out_channels=39))

train_dataloader = dict(
    num_workers=0,
    sampler=dict(type="SizedEpochSampler", samples=1100, power=0.18),
    dataset=dict(
        pipeline=[
            dict(
                type="RepeatedViews",
                views=1150,
                power=0.3,
                transforms=[
                    dict(type="RandomWholeImage", prob=0.15, widest=4),
                    dict(type="GetBBoxCenterScale", padding=1.15),
                    dict(type="RandomCropJitter", scale=0.15, rotation=15, shift=0.04, stretch=0.15),
                    dict(type="LoadCrop", codec=None, flip_prob=0.5),
                ],
            ),
            dict(type="GenerateTarget", encoder=None),
            dict(type="PackPoseInputs"),
        ]
    ),
)
_base_.val_dataloader.dataset.pipeline[0].padding = 1.15
val_dataloader = dict(num_workers=0, dataset=dict(pipeline=_base_.val_dataloader.dataset.pipeline))
test_dataloader = val_dataloader
train_cfg = dict(max_epochs=10, val_interval=10)
default_hooks = dict(checkpoint=dict(interval=5, save_best="pose/PCKB-eq1@0.05", rule="greater"))
