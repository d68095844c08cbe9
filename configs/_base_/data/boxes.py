"""The dataloaders of a detector."""

train_dataloader = dict(
    batch_size=4,
    num_workers=2,
    persistent_workers=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(split="train", data=None),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=2,
    sampler=dict(type="DefaultSampler", shuffle=False, round_up=False),
    dataset=dict(split="val", data=None, test_mode=True),
)
test_dataloader = {**val_dataloader, "dataset": dict(split="test", data=None, test_mode=True)}
val_evaluator = dict(type="CocoMetric", metric="bbox")
test_evaluator = val_evaluator
