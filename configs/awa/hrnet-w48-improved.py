"""The authors' recipe with unbiased heatmaps, from AP-10K with a matched head. Not measured on AwA-Pose.

Both changes won with a tiny model on real livestock photos. AP-10K shares species with AwA-Pose, so a result of this
config on the unseen folds is not one for unseen species.
"""

_base_ = ["hrnet-w48.py"]

codec = dict(type="UDPHeatmap")
model = dict(test_cfg=dict(shift_heatmap=False))
init = dict(
    checkpoint="https://download.openmmlab.com/mmpose/animal/hrnet/hrnet_w48_ap10k_256x256-d95ab412_20211029.pth"
)
