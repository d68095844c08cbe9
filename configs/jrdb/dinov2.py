"""DINOv2 ViT-S/14 with all layers trained, since JRDB-Pose is large. Not measured on JRDB-Pose."""

_base_ = ["../_base_/pose.py", "../_base_/models/dinov2.py", "../_base_/data/jrdb.py", "../_base_/schedules/dinov2.py"]

codec = dict(type="UDPHeatmap", input_size=(168, 224), heatmap_size=(24, 32), sigma=2 / 3, blur_kernel_size=3)
model = dict(backbone=dict(frozen=False, drop_path_rate=0.1), head=dict(out_channels=17, dropout=0.1))

train_dataloader = dict(
    batch_size=32,
    dataset=dict(
        pipeline=[
            dict(type="GetBBoxCenterScale", padding=1.15),
            dict(type="RandomCropJitter", scale=0.15, rotation=15, shift=0.04, stretch=0.15),
            dict(type="LoadCrop", codec=None, flip_prob=0.5),
            dict(type="GenerateTarget", encoder=None),
            dict(type="PackPoseInputs"),
        ]
    ),
)
_base_.val_dataloader.dataset.pipeline[0].padding = 1.15
val_dataloader = dict(dataset=dict(pipeline=_base_.val_dataloader.dataset.pipeline))
test_dataloader = val_dataloader
train_cfg = dict(max_epochs=10, val_interval=1)
default_hooks = dict(checkpoint=dict(interval=1, save_best="jrdb/OSPA", rule="less"))
