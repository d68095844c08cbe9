"""Faster R-CNN R50-FPN on whole panoramas at their native size, with the report's schedule."""

_base_ = ["../_base_/detector.py"]

data = dict(root="data/jrdb", cameras="stitched", validation="paper", stride=1)

train_dataloader = dict(
    dataset=dict(
        type="JRDBDetectionDataset",
        data=data,
        pipeline=[
            dict(type="LoadLabelledImage"),
            dict(type="LoadAnnotations"),
            dict(type="RandomCyclicShift"),
            dict(type="PackDetInputs"),
        ],
    )
)
val_dataloader = dict(
    dataset=dict(
        type="JRDBDetectionDataset",
        data=data,
        pipeline=[
            dict(type="LoadLabelledImage"),
            dict(type="Resize", scale_factor=1.0),
            dict(
                type="PackDetInputs",
                meta_keys=("img_id", "img_path", "ori_shape", "img_shape", "scale_factor", "instances"),
            ),
        ],
    )
)
test_dataloader = val_dataloader

param_scheduler = [
    dict(type="LinearLR", start_factor=0.001, end=1500, by_epoch=False),
    dict(type="MultiStepLR", milestones=[30, 45], gamma=0.1),
]
train_cfg = dict(by_epoch=True, max_epochs=50, val_interval=1)
