"""The base for `awapose prepare custom --model dinov2-base`: all layers of ViT-B/14 learn, on a GPU. Not measured."""

_base_ = [
    "../_base_/pose.py",
    "../_base_/models/dinov2.py",
    "../_base_/data/custom.py",
    "../_base_/schedules/dinov2.py",
]

codec = dict(type="UDPHeatmap", input_size=(280, 280), heatmap_size=(40, 40), sigma=2 / 3, blur_kernel_size=3)
model = dict(
    backbone=dict(
        size="base",
        frozen=False,
        drop_path_rate=0.1,
        init_cfg=dict(checkpoint="hub://timm/vit_base_patch14_reg4_dinov2.lvd142m"),
    ),
    head=dict(in_channels=3 * 768, out_channels=39),
)

train_dataloader = dict(
    sampler=dict(type="SizedEpochSampler", samples=1100),
    dataset=dict(
        pipeline=[
            dict(type="RandomWholeImage", prob=0.15, widest=4),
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
train_cfg = dict(max_epochs=30, val_interval=10)
default_hooks = dict(checkpoint=dict(interval=5, save_best="pose/PCKB-eq1@0.05", rule="greater"))
