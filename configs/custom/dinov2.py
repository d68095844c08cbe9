"""The default base of what `awapose prepare custom` writes: a frozen DINOv2, whose head trains on a CPU in minutes."""

_base_ = [
    "../_base_/pose.py",
    "../_base_/models/dinov2.py",
    "../_base_/data/custom.py",
    "../_base_/schedules/dinov2.py",
]

codec = dict(type="UDPHeatmap", input_size=(280, 280), heatmap_size=(40, 40), sigma=2 / 3, blur_kernel_size=3)
model = dict(head=dict(out_channels=39))

augmentation = [
    dict(type="RandomEmptyScene", prob=0.05),
    dict(type="RandomWholeImage", prob=0.1, widest=4),
    dict(type="GetBBoxCenterScale", padding=1.1),
    dict(type="RandomCropJitter", scale=0.1, rotation=15, shift=0.04, stretch=0.2, slant=0.2),
    dict(type="LoadCrop", codec=None, flip_prob=0.5),
    dict(type="RandomTones"),
]
train_dataloader = dict(
    batch_size=12,
    num_workers=0,
    sampler=dict(type="SizedEpochSampler", samples=900, power=0.35),
    dataset=dict(
        pipeline=[
            dict(type="RepeatedViews", views=760, power=0.45, transforms=augmentation),
            dict(type="GenerateTarget", encoder=None),
            dict(type="PackPoseInputs"),
        ]
    ),
)
_base_.val_dataloader.dataset.pipeline[0].padding = 1.1
val_dataloader = dict(num_workers=0, dataset=dict(pipeline=_base_.val_dataloader.dataset.pipeline))
test_dataloader = val_dataloader
train_cfg = dict(max_epochs=10, val_interval=10)
default_hooks = dict(
    checkpoint=dict(interval=10, save_best="pose/PCKB-eq1@0.05", rule="greater"),
    dropout=dict(type="SizedDropoutHook", rate=0.22, power=0.27),
)
