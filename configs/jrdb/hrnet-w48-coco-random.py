"""Table 3's second row: COCO weights with a random last layer."""

_base_ = ["hrnet-w48.py"]

init = dict(head="random")
