"""HRNet-W48 on AwA-Pose, with the recipe in the authors' code."""

_base_ = ["../_base_/pose.py"]

data = dict(root="data/awa", protocol="seen", fold=1, images=None, boxes="labels")
codec = dict(type="MSRAHeatmap", input_size=(384, 288), heatmap_size=(96, 72), sigma=3)
model = dict(head=dict(out_channels=39))

train_dataloader = dict(
    batch_size=20,
    dataset=dict(
        type="AwAPoseDataset",
        data=data,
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
            dict(type="LoadCrop", codec=codec, flip_prob=0.5),
            dict(type="GenerateTarget", encoder=codec),
            dict(type="PackPoseInputs"),
        ],
    ),
)
val_dataloader = dict(dataset=dict(type="AwAPoseDataset", data=data))
test_dataloader = val_dataloader
val_evaluator = dict(type="PCKBMetric")
test_evaluator = dict(type="PCKBMetric", dump=None)

optim_wrapper = dict(optimizer=dict(type="Adam", lr=5e-4))
auto_scale_lr = dict(enable=True, base_batch_size=20)
param_scheduler = [dict(type="MultiStepLR", milestones=[90, 110], gamma=0.1)]
train_cfg = dict(max_epochs=120, val_interval=5)
default_hooks = dict(checkpoint=dict(interval=5, save_best="awa/PCKB@0.0005", rule="greater"))
