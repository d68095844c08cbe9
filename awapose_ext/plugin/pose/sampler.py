"""An order of people in which a panorama is decoded once for all of them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from mmengine.dataset import DefaultSampler
from mmpose.registry import DATA_SAMPLERS


@DATA_SAMPLERS.register_module()
class FrameWindowSampler(DefaultSampler):
    """`DefaultSampler`, until `group` is called. `FastTrainingHook` does that.

    Then each dataloader worker gets frames of its own, in random order, and visits the people of `window` frames at a
    time, shuffled together. A batch still mixes many frames, and every person is seen once an epoch.
    """

    def __init__(self, dataset: Any, window: int = 24, **options: Any) -> None:
        super().__init__(dataset, **options)
        self.window = window
        self.loader_shape: tuple[int, int] | None = None

    def group(self, batch_size: int, workers: int) -> None:
        self.loader_shape = (batch_size, max(workers, 1))

    def __iter__(self) -> Iterator[int]:
        if self.loader_shape is None or not self.shuffle:
            return super().__iter__()
        batch_size, workers = self.loader_shape
        random = np.random.default_rng([self.seed, self.epoch])
        _, frames = np.unique(self.dataset.poses.image_ids[np.asarray(self.dataset.data_list)], return_inverse=True)
        turn = random.permutation(frames.max() + 1)[frames]
        by_frame = np.resize(np.argsort(turn, kind="stable"), self.total_size)
        mine = np.array_split(by_frame, self.world_size)[self.rank]
        mine = mine[np.lexsort((random.random(len(mine)), turn[mine] // self.window))]
        # A dataloader deals batches to its workers in turn: give each one's places an unbroken stretch of the order.
        worker = np.arange(len(mine)) // batch_size % workers
        order = np.empty_like(mine)
        order[np.argsort(worker, kind="stable")] = mine
        return iter(order.tolist())
