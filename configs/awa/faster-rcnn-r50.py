"""Faster R-CNN R50-FPN on AwA-Pose's boxes, with MMDetection's 1x schedule. The paper has no detector."""

_base_ = ["../_base_/detector.py"]

data = dict(root="data/awa", protocol="seen", fold=1, images=None)

train_dataloader = dict(
    batch_sampler=dict(type="AspectRatioBatchSampler"),
    dataset=dict(
        type="PreparedDetectionDataset",
        data=data,
        pipeline=[
            dict(type="LoadLabelledImage"),
            dict(type="LoadAnnotations"),
            dict(type="Resize", scale=(800, 600), keep_ratio=True),
            dict(type="RandomFlip", prob=0.5),
            dict(type="PackDetInputs"),
        ],
    ),
)
val_dataloader = dict(
    dataset=dict(
        type="PreparedDetectionDataset",
        data=data,
        pipeline=[
            dict(type="LoadLabelledImage"),
            dict(type="Resize", scale=(800, 600), keep_ratio=True),
            dict(
                type="PackDetInputs",
                meta_keys=("img_id", "img_path", "ori_shape", "img_shape", "scale_factor", "instances"),
            ),
        ],
    )
)
test_dataloader = val_dataloader

param_scheduler = [
    dict(type="LinearLR", start_factor=0.001, end=500, by_epoch=False),
    dict(type="MultiStepLR", milestones=[8, 11], gamma=0.1),
]
train_cfg = dict(by_epoch=True, max_epochs=12, val_interval=1)
