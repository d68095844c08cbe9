"""ResNet-50 from ImageNet, with three deconvolutions. Its heatmaps are a quarter of the input's size."""

_base_ = ["heatmap.py"]

model = dict(
    backbone=dict(type="ResNet", depth=50, init_cfg=dict(type="Pretrained", checkpoint="torchvision://resnet50")),
    head=dict(in_channels=2048),
)
