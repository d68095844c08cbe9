"""What fast training and fast inference share: which number format pays here, and how memory is allocated."""

import ctypes
import platform
import shutil
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import torch
from torch.utils._pytree import tree_map_only


def has_bf16(device: torch.device) -> bool:
    """Whether the device computes in bfloat16 itself. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def can_compile(device: torch.device) -> bool:
    """Whether this is a GPU for which `torch.compile` has what it needs: Triton and a C compiler."""
    if device.type != "cuda" or torch.cuda.get_device_capability(device) < (7, 0):
        return False
    return find_spec("triton") is not None and shutil.which("gcc") is not None


def to_float32(outputs: Any) -> Any:
    return tree_map_only(torch.Tensor, torch.Tensor.float, outputs)


def in_low_precision(function: Callable[..., Any], device: torch.device, dtype: torch.dtype) -> Callable[..., Any]:
    """`function` under autocast, with float32 results."""

    def run(*args: Any) -> Any:
        with torch.autocast(device.type, dtype):
            return to_float32(function(*args))

    return run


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
