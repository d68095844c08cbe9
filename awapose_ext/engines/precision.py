"""What fast training and fast inference share: which number format pays on a device."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_map_only


def low_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit format that the device computes in itself, if any. An emulated one is slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.float16
    if device.type != "cpu" or not torch.cpu._is_avx512_bf16_supported():
        return None
    return torch.bfloat16 if torch.ops.mkldnn._is_mkldnn_bf16_supported() else None  # ONEDNN_MAX_CPU_ISA may forbid it


def precision_name(dtype: torch.dtype | None) -> str:
    return str(dtype or torch.float32).removeprefix("torch.")


def to_float32(outputs: Any, layout: torch.memory_format = torch.preserve_format) -> Any:
    """Stock heads and losses call `view`, and so need `torch.contiguous_format`."""

    def convert(tensor: torch.Tensor) -> torch.Tensor:
        wide = tensor.to(torch.float32, memory_format=layout)
        return wide.contiguous() if layout == torch.contiguous_format else wide  # `to` may return its input

    return tree_map_only(torch.Tensor, convert, outputs)


def in_low_precision(
    function: Callable[..., Any],
    device: torch.device,
    dtype: torch.dtype | None,
    layout: torch.memory_format = torch.preserve_format,
) -> Callable[..., Any]:
    """`function` under autocast, with float32 results. Without a `dtype`, any autocast around the call still holds."""

    def run(*args: Any) -> Any:
        if dtype is None:
            return to_float32(function(*args), layout)
        with torch.autocast(device.type, dtype):
            return to_float32(function(*args), layout)

    return run
