"""The report's recipe with unbiased heatmaps, which won on real livestock photos. Not measured on JRDB-Pose."""

_base_ = ["hrnet-w48.py"]

codec = dict(type="UDPHeatmap")
model = dict(test_cfg=dict(shift_heatmap=False))
