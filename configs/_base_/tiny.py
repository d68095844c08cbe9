"""What the tiny configs share. MMEngine forbids two bases to set one key, so they take these as `_base_.tiny`."""

tiny = dict(
    hrnet=dict(
        backbone=dict(
            extra=dict(
                stage1=dict(num_blocks=[1], num_channels=[16]),
                stage2=dict(num_modules=1, num_blocks=[1] * 2, num_channels=[32, 64]),
                stage3=dict(num_modules=1, num_blocks=[1] * 3, num_channels=[32, 64, 96]),
                stage4=dict(num_modules=1, num_blocks=[1] * 4, num_channels=[32, 64, 96, 128]),
            ),
            init_cfg=None,
        ),
        head=dict(in_channels=32),
        test_cfg=dict(shift_heatmap=False),  # unbiased (UDP) heatmaps line up without it
    ),
    pose_pipeline=[
        dict(type="GetBBoxCenterScale"),
        dict(type="RandomCropJitter", scale=0.15, rotation=10, shift=0.04),
        dict(type="LoadCrop", codec=None, flip_prob=0.5),
        dict(type="GenerateTarget", encoder=None),
        dict(type="PackPoseInputs"),
    ],
    faster_rcnn=dict(
        backbone=dict(depth=18, base_channels=16, frozen_stages=-1, norm_eval=False, init_cfg=None),
        neck=dict(in_channels=[16, 32, 64, 128], out_channels=32, start_level=1, num_outs=3),
        rpn_head=dict(in_channels=32, feat_channels=32, anchor_generator=dict(strides=[8, 16, 32])),
        roi_head=dict(
            bbox_roi_extractor=dict(
                out_channels=32, featmap_strides=[8], roi_layer=dict(output_size=5, sampling_ratio=1)
            ),
            bbox_head=dict(in_channels=32, fc_out_channels=128, roi_feat_size=5),
        ),
        train_cfg=dict(
            rpn_proposal=dict(nms_pre=200, max_per_img=100), rcnn=dict(sampler=dict(num=64, pos_fraction=0.5))
        ),
        test_cfg=dict(rpn=dict(nms_pre=300, max_per_img=150)),
    ),
    schedule=[
        dict(type="LinearLR", start_factor=0.05, end=40, by_epoch=False),
        dict(type="CosineAnnealingLR", eta_min_ratio=0.01, by_epoch=False),
    ],
)
