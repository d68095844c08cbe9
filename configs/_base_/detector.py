"""What the detector configs share: the stock Faster R-CNN R50-FPN with one class, and the hooks."""

_base_ = ["mmdet::_base_/models/faster-rcnn_r50_fpn.py", "mmdet::_base_/default_runtime.py"]
custom_imports = dict(imports=["awapose_ext"])

# Wherever a `data` key appears, it is the top-level one. So the data is set in one place.
linked = dict(data="data")
fast = True

model = dict(
    data_preprocessor=dict(non_blocking=True),
    roi_head=dict(bbox_head=dict(num_classes=1)),
    # Without a threshold, the stock assigners treat ignore regions as background.
    train_cfg=dict(rpn=dict(assigner=dict(ignore_iof_thr=0.5)), rcnn=dict(assigner=dict(ignore_iof_thr=0.5))),
)

train_dataloader = dict(
    batch_size=4,
    num_workers=2,
    persistent_workers=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(split="train"),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=2,
    sampler=dict(type="DefaultSampler", shuffle=False, round_up=False),
    dataset=dict(split="val", test_mode=True),
)
test_dataloader = {**val_dataloader, "dataset": dict(split="test", test_mode=True)}
val_evaluator = dict(type="CocoMetric", metric="bbox")
test_evaluator = val_evaluator
val_cfg = dict()
test_cfg = dict()

optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="SGD", lr=0.02, momentum=0.9, weight_decay=1e-4))
auto_scale_lr = dict(enable=True, base_batch_size=16)
default_hooks = dict(
    checkpoint=dict(type="SafeCheckpointHook", max_keep_ckpts=2, save_best="coco/bbox_mAP", rule="greater"),
    fast=dict(type="FastTrainingHook"),
)
