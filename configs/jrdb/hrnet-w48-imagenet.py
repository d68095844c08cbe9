"""Table 3's first row: an ImageNet backbone."""

_base_ = ["hrnet-w48.py"]

init = dict(checkpoint=None)
