"""What every pose config shares: a top-down heatmap model, the hooks and the dataloaders' frame."""

_base_ = ["mmpose::_base_/default_runtime.py"]
custom_imports = dict(imports=["awapose_ext"])

# Wherever one of these keys appears, it is the top-level setting named here. So each is set in one place.
linked = dict(data="data", codec="codec", encoder="codec", decoder="codec")
fast = True
init = dict(checkpoint=None, head="match")  # also `table` and `source`: see NearestMatchInitHook

model = dict(
    type="TopdownPoseEstimator",
    data_preprocessor=dict(
        type="PoseDataPreprocessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        non_blocking=True,
    ),
    backbone=dict(
        type="HRNet",
        extra=dict(
            stage1=dict(block="BOTTLENECK", num_modules=1, num_branches=1, num_blocks=[4], num_channels=[64]),
            stage2=dict(block="BASIC", num_modules=1, num_branches=2, num_blocks=[4] * 2, num_channels=[48, 96]),
            stage3=dict(block="BASIC", num_modules=4, num_branches=3, num_blocks=[4] * 3, num_channels=[48, 96, 192]),
            stage4=dict(
                block="BASIC", num_modules=3, num_branches=4, num_blocks=[4] * 4, num_channels=[48, 96, 192, 384]
            ),
        ),
        init_cfg=dict(
            type="Pretrained", checkpoint="https://download.openmmlab.com/mmpose/pretrain_models/hrnet_w48-8ef0771d.pth"
        ),
    ),
    head=dict(
        type="HeatmapHead",
        in_channels=48,
        deconv_out_channels=None,
        loss=dict(type="KeypointMSELoss", use_target_weight=True),
        decoder=None,
    ),
    test_cfg=dict(flip_test=True, flip_mode="heatmap", shift_heatmap=True),
)

default_hooks = dict(
    checkpoint=dict(type="SafeCheckpointHook", max_keep_ckpts=2),
    nearest_match=dict(type="NearestMatchInitHook"),
    skeleton_check=dict(type="SkeletonCheckHook"),
    fast=dict(type="FastTrainingHook"),
)

train_dataloader = dict(
    num_workers=4,
    persistent_workers=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(split="train"),
)
val_dataloader = dict(
    batch_size=32,
    num_workers=4,
    sampler=dict(type="DefaultSampler", shuffle=False, round_up=False),
    dataset=dict(
        split="val",
        test_mode=True,
        pipeline=[dict(type="GetBBoxCenterScale"), dict(type="LoadCrop", codec=None), dict(type="PackPoseInputs")],
    ),
)
test_dataloader = {**val_dataloader, "dataset": {**val_dataloader["dataset"], "split": "test"}}
