"""The dataloaders of a top-down model, with mild augmentation."""

train_dataloader = dict(
    batch_size=16,
    num_workers=4,
    persistent_workers=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(
        split="train",
        data=None,
        pipeline=[
            dict(type="GetBBoxCenterScale"),
            dict(type="RandomCropJitter", scale=0.15, rotation=10, shift=0.04),
            dict(type="LoadCrop", codec=None, flip_prob=0.5),
            dict(type="GenerateTarget", encoder=None),
            dict(type="PackPoseInputs"),
        ],
    ),
)
val_dataloader = dict(
    batch_size=32,
    num_workers=4,
    sampler=dict(type="DefaultSampler", shuffle=False, round_up=False),
    dataset=dict(
        split="val",
        data=None,
        test_mode=True,
        pipeline=[dict(type="GetBBoxCenterScale"), dict(type="LoadCrop", codec=None), dict(type="PackPoseInputs")],
    ),
)
test_dataloader = {**val_dataloader, "dataset": {**val_dataloader["dataset"], "split": "test"}}
