"""The stock Faster R-CNN R50-FPN, with one class."""

_base_ = ["mmdet::_base_/models/faster-rcnn_r50_fpn.py"]

model = dict(
    data_preprocessor=dict(non_blocking=True),
    roi_head=dict(bbox_head=dict(num_classes=1)),
    # Without a threshold, the stock assigners treat ignore regions as background.
    train_cfg=dict(rpn=dict(assigner=dict(ignore_iof_thr=0.5)), rcnn=dict(assigner=dict(ignore_iof_thr=0.5))),
)
