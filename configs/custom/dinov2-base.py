"""The base for `awapose prepare custom --model dinov2-base`: all layers of ViT-B/14 learn, on a GPU. Not measured."""

_base_ = ["dinov2.py"]

model = dict(
    backbone=dict(
        size="base",
        frozen=False,
        drop_path_rate=0.1,
        init_cfg=dict(checkpoint="hub://timm/vit_base_patch14_reg4_dinov2.lvd142m"),
    ),
    head=dict(in_channels=2 * 768),
)

pipeline = [*_base_.augmentation, *_base_.train_dataloader.dataset.pipeline[1:]]  # every view is new
train_dataloader = dict(
    batch_size=16, num_workers=4, sampler=dict(samples=1100, power=0.5), dataset=dict(pipeline=pipeline)
)
train_cfg = dict(max_epochs=30)
default_hooks = dict(checkpoint=dict(interval=5))
