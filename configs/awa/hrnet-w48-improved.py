"""The authors' recipe with what won on real livestock photos. It has not been measured on AwA-Pose."""

_base_ = ["hrnet-w48.py"]

codec = dict(type="UDPHeatmap")
model = dict(test_cfg=dict(shift_heatmap=False))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.001, end=500, by_epoch=False),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.01, by_epoch=False),
]
