"""For a tiny model from scratch. The cosine stretches to any `max_epochs`."""

optim_wrapper = dict(optimizer=dict(type="AdamW", lr=4e-3, weight_decay=0.05))
auto_scale_lr = dict(enable=True, base_batch_size=16)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, end=40, by_epoch=False),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.01, by_epoch=False),
]
