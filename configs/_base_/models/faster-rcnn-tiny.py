"""A tiny Faster R-CNN that trains from scratch on a CPU in minutes."""

_base_ = ["faster-rcnn-r50.py"]

model = dict(
    backbone=dict(depth=18, base_channels=16, frozen_stages=-1, norm_eval=False, init_cfg=None),
    neck=dict(in_channels=[16, 32, 64, 128], out_channels=32, start_level=1, num_outs=3),
    rpn_head=dict(in_channels=32, feat_channels=32, anchor_generator=dict(strides=[8, 16, 32])),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=32, featmap_strides=[8], roi_layer=dict(output_size=5, sampling_ratio=1)),
        bbox_head=dict(in_channels=32, fc_out_channels=128, roi_feat_size=5),
    ),
    train_cfg=dict(rpn_proposal=dict(nms_pre=200, max_per_img=100), rcnn=dict(sampler=dict(num=64, pos_fraction=0.5))),
    test_cfg=dict(rpn=dict(nms_pre=300, max_per_img=150)),
)
