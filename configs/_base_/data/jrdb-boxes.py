"""JRDB-Pose's panoramas at their native size."""

_base_ = ["boxes.py"]

data = dict(root="data/jrdb", cameras="stitched", validation="paper", stride=1)

train_dataloader = dict(
    dataset=dict(
        type="JRDBDetectionDataset",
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
