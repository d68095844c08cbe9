"""As the paper's text has it: the network sees whole photos, and boxes serve only for scoring."""

_base_ = ["hrnet-w48.py"]

data = dict(boxes="image")
