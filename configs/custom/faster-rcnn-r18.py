"""The base of the detector.py that `awapose prepare custom` writes: ResNet-18 from the hub, for a CPU."""

_base_ = [
    "../_base_/detector.py",
    "../_base_/models/faster-rcnn-r50.py",
    "../_base_/data/awa-boxes.py",
    "../_base_/schedules/tiny.py",
]

data = dict(root="data/custom", protocol=None)
model = dict(
    backbone=dict(depth=18, frozen_stages=2, init_cfg=dict(checkpoint="hub://timm/resnet18.a1_in1k")),
    neck=dict(
        in_channels=[64, 128, 256, 512],
        out_channels=64,
        start_level=1,
        num_outs=4,
        norm_cfg=dict(type="GN", num_groups=8),
    ),
    rpn_head=dict(in_channels=64, feat_channels=64, anchor_generator=dict(scales=[4, 5.5], strides=[8, 16, 32, 64])),
    roi_head=dict(
        bbox_roi_extractor=dict(
            out_channels=64,
            featmap_strides=[8, 16, 32],
            roi_layer=dict(output_size=5, sampling_ratio=2),
            finest_scale=48,
        ),
        bbox_head=dict(in_channels=64, fc_out_channels=256, roi_feat_size=5),
    ),
    train_cfg=dict(rpn_proposal=dict(nms_pre=300, max_per_img=200), rcnn=dict(sampler=dict(num=64, pos_fraction=0.5))),
    test_cfg=dict(rpn=dict(nms_pre=300, max_per_img=200)),
)

train_dataloader = dict(num_workers=0, sampler=dict(type="SizedEpochSampler", samples=200, power=0.3))
_base_.train_dataloader.dataset.pipeline[2] = dict(
    type="RandomChoiceResize", scales=[(side, side) for side in (384, 448, 512)], keep_ratio=True
)
_base_.val_dataloader.dataset.pipeline[1].scale = (448, 448)
val_dataloader = dict(num_workers=0)
test_dataloader = dict(num_workers=0, dataset=dict(pipeline=_base_.val_dataloader.dataset.pipeline))

optim_wrapper = dict(
    type="OptimWrapper", optimizer=dict(lr=1e-3), paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.2)))
)
auto_scale_lr = dict(base_batch_size=4)
train_cfg = dict(by_epoch=True, max_epochs=8, val_interval=4)
default_hooks = dict(checkpoint=dict(interval=4))
