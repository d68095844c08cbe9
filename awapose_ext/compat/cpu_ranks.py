"""mmengine 0.10.7 assumes CUDA under `--launcher pytorch`: it selects a GPU, asks for NCCL and gives DDP a GPU's id.

It also never leaves the process group. In torch 2.14, one of gloo's threads may then free a tensor while Python shuts
down, which aborts a rank whose work is done.
"""

import atexit
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
import wrapt


def _on_cpu() -> bool:
    from mmengine.device import get_device

    return bool(get_device() == "cpu")


def _leave() -> None:
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


def _init_dist(init: Callable[..., None], _instance: None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if not _on_cpu():
        return init(*args, **kwargs)
    select_gpu, torch.cuda.set_device = torch.cuda.set_device, lambda device: None
    try:
        init(*args, **{**kwargs, "backend": "gloo"})
    finally:
        torch.cuda.set_device = select_gpu
    atexit.register(_leave)


def _wrap_model(init: Callable[..., None], _instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    init(*args, **({**kwargs, "device_ids": None} if _on_cpu() else kwargs))


def patch(module: ModuleType) -> None:
    wrapt.wrap_function_wrapper(module, "init_dist", _init_dist)
    wrapt.wrap_function_wrapper(module.MMDistributedDataParallel, "__init__", _wrap_model)
