"""A top-down heatmap model but for its backbone. A config adds `codec` and `model.head.out_channels`."""

model = dict(
    type="TopdownPoseEstimator",
    data_preprocessor=dict(
        type="PoseDataPreprocessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        non_blocking=True,
    ),
    head=dict(type="HeatmapHead", loss=dict(type="KeypointMSELoss", use_target_weight=True), decoder=None),
    test_cfg=dict(flip_test=True, flip_mode="heatmap", shift_heatmap=True),
)
