"""Decoding each training image once. Both caches return exactly the pixels that decoding gives."""

import os
import resource
import shutil
import socket
import tempfile
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from mmengine.dist import all_gather_object

from awapose_ext.plugin.images import read_sample_image
from awapose_ext.plugin.job_memory import memory_limit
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


def default_budget(in_use: int) -> int:
    """Half of the job's memory that its ranks have left, but at most a quarter of the free temporary space."""
    return max(min((memory_limit() - in_use) // 2, shutil.disk_usage(tempfile.gettempdir()).free // 4), 0)


def shared_by_ranks(sizes: Mapping[int, tuple[int, int]], budget: int | None) -> "DecodedImages":
    """One cache for all the ranks on a machine. Every rank must call this.

    The first rank that sees a temporary folder names a file in it, which the others open before the name is removed.
    """
    with tempfile.NamedTemporaryFile(prefix="awapose-photos-") as own:
        used = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
        ranks = all_gather_object((socket.gethostname(), own.name, used))
        here = [(Path(name), used) for host, name, used in ranks if host == socket.gethostname()]
        visible = [path for path, _ in here if path.exists()]  # containers may share a host name and no files
        if budget is None:
            budget = default_budget(sum(used for _, used in here))
        file = visible[0].open("r+b", buffering=0)
        # Those who share a file must lay it out alike. No name is removed until all have passed this.
        shares = all_gather_object((socket.gethostname(), visible[0], budget * len(visible) // len(here)))
    return DecodedImages(sizes, min(n for *place, n in shares if place == [socket.gethostname(), visible[0]]), file)


class DecodedImages:
    """As many images as fit a budget, in one temporary file that ranks and their forked workers share.

    The file has no name, so it goes when training ends, however that happens. The system keeps it in memory where it
    can. Each image has its own place, followed by a byte that is set once it is whole, so workers need no lock.
    """

    def __init__(self, sizes: Mapping[int, tuple[int, int]], budget: int, file: IO[bytes]) -> None:
        """`sizes` has each image id's width and height."""
        self.file = file
        self.places: dict[int, int] = {}
        self.bytes = 0
        for image_id, (width, height) in sorted(sizes.items(), key=lambda item: item[1][0] * item[1][1]):
            if width and height and self.bytes + (length := width * height * 3 + 1) <= budget:
                self.places[image_id] = self.bytes
                self.bytes += length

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
