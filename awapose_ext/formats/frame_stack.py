"""Still images as a video: the pages of one file, or the numbered files of a folder."""

import logging
import re
from collections.abc import Container, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import count
from pathlib import Path

import numpy as np

from awapose_ext.errors import InputError
from awapose_ext.formats.images import opened, orient, orientation_of, stored_values, to_rgb, used_bits
from awapose_ext.formats.recording import ASSUMED_RATE, SAMPLED_FRAMES, CutShortError, Frame, Recording
from awapose_ext.poses import Array

log = logging.getLogger(__name__)

_DESCRIPTION = 270
_MAY_HAVE_PAGES = (".tif", ".tiff")
_SECONDS = dict(sec=1, s=1, ms=1e-3, msec=1e-3, min=60)


def _imagej(image: object) -> dict[str, str]:
    text = str(getattr(image, "tag_v2", {}).get(_DESCRIPTION, ""))
    return dict(re.findall(r"(\w+)=(\S+)", text)) if text.startswith("ImageJ") else {}


def is_stack(path: Path) -> bool:
    """A second page of another size is a preview, and no frame."""
    if path.suffix.lower() in _MAY_HAVE_PAGES:
        with suppress(InputError), opened(path) as image:
            if _imagej(image).get("images", "1") != "1":
                return True
            size = image.size
            image.seek(1)
            return image.size == size
    return False


@dataclass(frozen=True)
class FrameStack(Recording):
    """`ticks` has each frame's time in frame intervals, and `photos` its file, unless it is a page of `path`."""

    ticks: tuple[int, ...]
    photos: tuple[Path, ...] = ()
    bits: int = 0
    fault: str = ""

    @property
    def files(self) -> list[Path]:
        return list(self.photos) or [self.path]

    def _values(self, wanted: Container[int] | None) -> Iterator[tuple[int, Array | None]]:
        with ExitStack() as held:
            stack = None if self.photos else held.enter_context(opened(self.path))
            for number in (n for n in range(self.length) if wanted is None or n in wanted):
                values, path = None, self.photos[number] if self.photos else self.path
                with suppress(Exception), ExitStack() as own:  # on damaged data Pillow raises a dozen types
                    image = stack or own.enter_context(opened(path))
                    image.seek(number if stack else 0)
                    values = orient(stored_values(image, path), orientation_of(image))
                yield number, values

    def read(self, wanted: Container[int] | None = None) -> Iterator[Frame]:
        for number, values in self._values(wanted):
            fits = values is not None and values.shape[:2] == (self.height, self.width)
            rgb = to_rgb(values, self.bits) if values is not None and fits else None
            yield Frame(number, round(float(self.ticks[number] / self.rate), 6), rgb)
        if self.fault:
            raise CutShortError(self.fault)


def _measured(stack: FrameStack, rate: float | None) -> FrameStack:
    """With the size of its first frame, and the bits that a sample of them uses."""
    if not rate:
        log.info(
            f"{stack.path}: says no frame rate, so times are at {ASSUMED_RATE} frames a second; --fps sets another"
        )
    first = next((values for _, values in stack._values(None) if values is not None), None)
    if first is None:
        raise InputError(f"{stack.path}: has no frame that can be read")
    sample = set(
        np.linspace(0, stack.length - 1, SAMPLED_FRAMES).astype(int).tolist() if first.dtype != np.uint8 else ()
    )
    bits = max([used_bits(first), *(used_bits(values) for _, values in stack._values(sample) if values is not None)])
    exact = Fraction(rate or ASSUMED_RATE).limit_denominator(10_000)
    return replace(stack, width=first.shape[1], height=first.shape[0], rate=exact, bits=bits)


def open_stack(path: Path, rate: float | None = None) -> FrameStack:
    """ImageJ's frame interval counts, unless a `rate` is given."""
    with opened(path) as image:
        notes, fault = _imagej(image), ""
        for pages in count(1):
            try:
                image.seek(pages)
            except Exception as error:
                fault = "" if isinstance(error, EOFError) else f"{path}: is cut short or damaged after page {pages:,}"
                break
    if notes.get("channels", "1") != "1" or "1" not in (notes.get("slices", "1"), notes.get("frames", "1")):
        raise InputError(f"{path}: its pages are channels or depths as well as times; save one series of them")
    if notes.get("images", "").isdecimal() and int(notes["images"]) > pages:
        fault = (
            f"{path}: has {pages:,} readable pages of {notes['images']}; save a large stack as BigTIFF, or as frames"
        )
    with suppress(KeyError, ValueError, ZeroDivisionError):
        stated = 1 / float(notes["finterval"]) / _SECONDS[notes.get("tunit", "sec")]
        rate = rate or (stated if 1e-4 < stated < 1e6 else None)
    return _measured(FrameStack(path, 0, 0, Fraction(1), pages, Fraction(1), tuple(range(pages)), fault=fault), rate)


def open_frames(folder: Path, photos: Sequence[Path], rate: float | None = None) -> FrameStack:
    """`photos` are in order. Where their names differ only in one number, a skipped number is a dropped frame."""
    names = [re.split(r"([0-9]{1,15})", path.stem) for path in photos]
    parts = np.array([name for name in names if len(name) == len(names[0])], object)
    varying = [column for column in range(parts.shape[1]) if len(set(parts[:, column])) > 1]
    ticks = np.arange(len(photos))
    if len(parts) == len(photos) and len(varying) == 1 and varying[0] % 2:
        steps = np.diff(numbers := parts[:, varying[0]].astype(np.int64))
        if steps.min() > 0 and np.median(steps) == steps.min() and not (steps % steps.min()).any():
            ticks = (numbers - numbers[0]) // steps.min()
    stack = FrameStack(folder, 0, 0, Fraction(1), len(photos), Fraction(1), tuple(ticks.tolist()), tuple(photos))
    return _measured(stack, rate)
