"""AwA-Pose's boxes, or those of your own labels."""

_base_ = ["boxes.py"]

data = dict(root="data/awa", protocol="seen", fold=1, images=None)

train_dataloader = dict(
    batch_sampler=dict(type="AspectRatioBatchSampler"),
    dataset=dict(
        type="PreparedDetectionDataset",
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
