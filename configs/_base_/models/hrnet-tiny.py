"""A tiny HRNet that trains from scratch on a CPU in minutes."""

_base_ = ["hrnet-w48.py"]

model = dict(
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
)
