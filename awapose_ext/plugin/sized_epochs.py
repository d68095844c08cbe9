"""A schedule that follows the size of the data set."""

import math
from collections.abc import Iterator, Sized
from typing import Any

import numpy as np
from mmengine.dataset import DefaultSampler
from mmengine.registry import DATA_SAMPLERS


def scaled(at_100: float, power: float, count: int) -> float:
    """A quantity that is `at_100` for a data set of 100, and grows with this power of its size."""
    return at_100 * (count / 100) ** power


@DATA_SAMPLERS.register_module()
class SizedEpochSampler(DefaultSampler):
    """Epochs that go through a small data set several times, so that one `max_epochs` suits 10 photos and 10,000.

    Args:
        samples, power: An epoch has this many samples for a set of 100, and grows with this power of the set's size.
            It is never less than the whole set.
    """

    def __init__(self, dataset: Sized, samples: int, power: float = 0.5, **options: Any) -> None:
        super().__init__(dataset, **options)
        wanted = max(scaled(samples, power, len(dataset)), len(dataset))
        self.num_samples = math.ceil(wanted / self.world_size)
        self.total_size = self.num_samples * self.world_size

    def __iter__(self) -> Iterator[int]:
        random, count = np.random.default_rng([self.seed, self.epoch]), len(self.dataset)
        passes = [random.permutation(count) for _ in range(math.ceil(self.total_size / count))]
        return iter(np.concatenate(passes)[self.rank : self.total_size : self.world_size].tolist())
