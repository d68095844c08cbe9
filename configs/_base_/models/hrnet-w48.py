"""HRNet-W48 from ImageNet. Its heatmaps are a quarter of the input's size."""

_base_ = ["heatmap.py"]

model = dict(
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
    head=dict(in_channels=48, deconv_out_channels=None),
)
