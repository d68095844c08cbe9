"""The optimiser as the report words it. It gives no momentum or weight decay, so these are MMDetection's usual ones."""

_base_ = ["hrnet-w48.py"]

optim_wrapper = dict(optimizer=dict(type="SGD", lr=5e-4, momentum=0.9, weight_decay=1e-4))
