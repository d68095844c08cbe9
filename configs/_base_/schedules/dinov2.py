"""For a new head on DINOv2. A backbone that is not frozen learns far more slowly. The cosine suits any length."""

optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=1.2e-2, weight_decay=0.3),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.002))),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.04, end=40, by_epoch=False),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.001, by_epoch=False),
]
