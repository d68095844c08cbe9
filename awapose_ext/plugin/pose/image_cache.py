"""Decoding each training image once. Both caches return exactly the pixels that decoding gives."""

import os
import shutil
import tempfile
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np

from awapose_ext.plugin.images import read_sample_image
from awapose_ext.poses import Array


class RecentImages:
    """The last few images, in each dataloader worker. For frames that hold many people, visited close together."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.images: OrderedDict[int, Array] = OrderedDict()

    def __call__(self, sample: Mapping[str, Any]) -> Array:
        key = sample["img_id"]
        if key not in self.images:
            if len(self.images) == self.count:
                self.images.popitem(last=False)
            self.images[key] = read_sample_image(sample)
        self.images.move_to_end(key)
        return self.images[key]


def default_budget() -> int:
    """Bytes for one rank's `DecodedImages`: half of the memory, but at most a quarter of the free temporary space."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    ranks = int(os.environ.get("LOCAL_WORLD_SIZE") or os.environ.get("SLURM_NTASKS_PER_NODE") or 1)
    return min(memory // 2, shutil.disk_usage(tempfile.gettempdir()).free // 4) // ranks


class DecodedImages:
    """As many images as fit a budget, in one temporary file that forked workers share.

    The file has no name, so it goes when training ends, however that happens. The system keeps it in memory where it
    can, without that counting against any process. Each image has its own place, followed by a byte that is set once it
    is whole, so workers need no lock.
    """

    def __init__(self, sizes: Mapping[int, tuple[int, int]], budget: int) -> None:
        """`sizes` has each image id's width and height."""
        self.places: dict[int, int] = {}
        self.bytes = 0
        for image_id, (width, height) in sorted(sizes.items(), key=lambda item: item[1][0] * item[1][1]):
            if width and height and self.bytes + (length := width * height * 3 + 1) <= budget:
                self.places[image_id] = self.bytes
                self.bytes += length
        self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115  # open for as long as the cache lives

    def __call__(self, sample: Mapping[str, Any]) -> Array:
        if (place := self.places.get(sample["img_id"])) is None:
            return read_sample_image(sample)
        width, height = sample["labelled_size"]
        file, length = self.file.fileno(), width * height * 3
        if os.pread(file, 1, place + length) == b"\1":
            return np.frombuffer(os.pread(file, length, place), np.uint8).reshape(height, width, 3)
        rgb = read_sample_image(sample)
        try:
            if os.pwrite(file, rgb.data, place) == length:
                os.pwrite(file, b"\1", place + length)
        except OSError:  # a full disk costs speed, not the run
            del self.places[sample["img_id"]]
        return rgb
