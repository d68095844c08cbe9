"""glibc's allocator and Python's collector. Their settings hold for a whole process, so only our commands and CPU
training change them.
"""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # malloc.h
_USUAL = {_TRIM_THRESHOLD: 128 << 10, _MMAP_MAX: 65536}
_GLIBC = platform.libc_ver()[0] == "glibc"
_keeping = False


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. By default it returns each to the system, and every tensor is faulted in anew."""
    global _keeping
    if _GLIBC:
        _keeping = True
        ctypes.CDLL(None).mallopt(_MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, 2**31 - 1)


@contextmanager
def returning_memory() -> Iterator[None]:
    """For a one-off job, such as converting a model, whose freed blocks nothing will reuse."""
    for setting in _USUAL.items() if _keeping else ():
        ctypes.CDLL(None).mallopt(*setting)
    try:
        yield
    finally:
        if _keeping:
            keep_freed_memory()
        if _GLIBC:
            ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def lasting_objects() -> Iterator[None]:
    """For importing OpenMMLab and building models, whose million objects the collector would keep going through."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
