"""glibc's allocator. Its settings hold for a whole process, so only our commands and CPU training change them."""

import ctypes
import platform


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. By default it returns each to the system, and every tensor is faulted in anew."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**31 - 1)


def release_freed_memory() -> None:
    """Hand back what a one-off job, such as converting a model, has left unused."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
