"""What videos, stacks of pages and folders of frames have in common."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from awapose_ext.errors import InputError
from awapose_ext.poses import Array

ASSUMED_RATE = 30
"""Frames per second, where nothing says."""
SAMPLED_FRAMES = 64
"""How many frames, from all over a recording of 16 bits, show how many of those its camera uses."""


class Frame(NamedTuple):
    """`number` counts from 0, and `time` is seconds from the first. `rgb` is (H, W, 3) uint8, or None if it is lost."""

    number: int
    time: float
    rgb: Array | None


class CutShortError(InputError):
    """Comes after the last frame that a recording holds, if it should have had more."""


@dataclass(frozen=True)
class Recording(ABC):
    """As it is shown: upright, and all at one size.

    Attributes:
        rate: Frames per second, while none is dropped.
        length: The number of frames, which may be only an estimate; 0 where nothing says.
        pixel_aspect: A pixel's width over its height.
    """

    path: Path
    width: int
    height: int
    rate: Fraction
    length: int
    pixel_aspect: Fraction

    @property
    def files(self) -> list[Path]:
        return [self.path]

    @abstractmethod
    def read(self, wanted: Container[int] | None = None) -> Iterator[Frame]:
        """The frames in order: all, or those with the `wanted` numbers."""

    def frames(self) -> Iterator[Array]:
        """For a job that cannot do without any."""
        for frame in self.read():
            if frame.rgb is None:
                raise InputError(f"{self.path}: is damaged at frame {frame.number:,}")
            yield frame.rgb
