"""For a full-size model and 120 epochs, as in the AwA-Pose authors' code."""

optim_wrapper = dict(optimizer=dict(type="Adam", lr=5e-4))
auto_scale_lr = dict(enable=True, base_batch_size=20)
param_scheduler = [dict(type="MultiStepLR", milestones=[90, 110], gamma=0.1)]
