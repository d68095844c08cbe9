"""HRNet-W48 on JRDB-Pose with the report's schedule. It starts from COCO with a matched head: Table 3's last row."""

_base_ = ["../_base_/pose.py", "../_base_/models/hrnet-w48.py", "../_base_/data/jrdb.py"]

init = dict(
    checkpoint="https://download.openmmlab.com/mmpose/v1/body_2d_keypoint/topdown_heatmap/coco/"
    "td-hm_hrnet-w48_8xb32-210e_coco-384x288-c161b7de_20220915.pth"
)
codec = dict(type="MSRAHeatmap", input_size=(288, 384), heatmap_size=(72, 96), sigma=3)
model = dict(head=dict(out_channels=17))

# The report names no augmentation for poses. These are MMPose's defaults.
train_dataloader = dict(
    batch_size=32,
    dataset=dict(
        pipeline=[
            dict(type="GetBBoxCenterScale"),
            dict(type="RandomHalfBody"),
            dict(type="RandomBBoxTransform"),
            dict(type="LoadCrop", codec=None, flip_prob=0.5),
            dict(type="GenerateTarget", encoder=None),
            dict(type="PackPoseInputs"),
        ]
    ),
)

# The report says SGD, but the rate and the schedule that it gives are MMPose's for Adam. See hrnet-w48-sgd.py.
optim_wrapper = dict(optimizer=dict(type="Adam", lr=5e-4))
auto_scale_lr = dict(enable=True, base_batch_size=64)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.001, end=500, by_epoch=False),
    dict(type="MultiStepLR", milestones=[170, 200], gamma=0.1),
]
train_cfg = dict(max_epochs=210, val_interval=1)
default_hooks = dict(checkpoint=dict(interval=1, save_best="jrdb/OSPA", rule="less"))
