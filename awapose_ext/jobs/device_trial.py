"""A real training step and a real prediction on a device. torch can see a GPU that it has no kernels for."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from mmengine.config import Config
from mmengine.registry import DefaultScope
from mmpose.registry import MODELS

from awapose_ext.engines.precision import low_precision, precision_name
from awapose_ext.plugin.checkpoints import write_checkpoint
from awapose_ext.plugin.fast_trunk import FastTrunk
from awapose_ext.predictor import Predictor
from awapose_ext.shipped import config_path

_GREATEST_DIFFERENCE = 0.05


def devices() -> list[torch.device]:
    """One GPU of each kind that the machine has, or else the CPU."""
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    kinds = {torch.cuda.get_device_name(i): torch.device("cuda", i) for i in reversed(range(count))}
    return list(kinds.values()) or [torch.device("cpu")]


def describe(device: torch.device) -> str:
    if device.type == "cpu":
        return f"CPU, {torch.get_num_threads()} threads"
    major, minor = torch.cuda.get_device_capability(device)
    return f"{torch.cuda.get_device_name(device)} (sm_{major}{minor}; torch has {' '.join(torch.cuda.get_arch_list())})"


def try_ops(device: torch.device) -> None:
    from mmcv import ops

    boxes = torch.tensor([[0.0, 0, 4, 4], [0, 0, 4, 4]], device=device)
    kept = ops.nms(boxes, torch.tensor([0.9, 0.8], device=device), 0.5)[1]
    features = torch.ones(1, 1, 8, 8, device=device, requires_grad=True)
    pooled = ops.roi_align(features, torch.tensor([[0.0, 1, 1, 5, 5]], device=device), 2)
    (gradient,) = torch.autograd.grad(pooled.sum(), features)
    if len(kept) != 1 or not np.allclose([pooled.sum().item(), gradient.sum().item()], 4):
        raise RuntimeError("NMS or RoIAlign gives a wrong result")


def try_model(device: torch.device) -> str:
    """Train the tiny HRNet for a step on the fast path, then predict with it. Returns the number format."""
    config, low = Config.fromfile(config_path("awa/hrnet-tiny.py")), low_precision(device)
    with DefaultScope.overwrite_default_scope("mmpose"):
        model = MODELS.build(config.model).to(device)
    first = model.backbone.conv1.weight
    before, optimizer = first.detach().clone(), torch.optim.AdamW(model.parameters(), fused=True)
    features = FastTrunk(model, device, low, torch.contiguous_format)(torch.randn(2, 3, 96, 128, device=device))
    model.head(features).square().sum().mul(1e-3).backward()
    optimizer.step()
    if not first.isfinite().all() or not first.grad.any() or torch.equal(first, before):
        raise RuntimeError("a training step gives no usable gradient")

    rgb, box = np.random.default_rng(0).integers(0, 255, (96, 128, 3), np.uint8), np.array([[0.0, 0, 128, 96]])
    with tempfile.TemporaryDirectory() as folder:
        write_checkpoint(
            path := Path(folder, "a.pth"), dict(meta=dict(cfg=config.pretty_text), state_dict=model.state_dict())
        )
        found = Predictor(path, device=device).predict(rgb, box).scores
        expected = Predictor(path, device="cpu", backend="reference").predict(rgb, box).scores
    if not np.linalg.norm(found - expected) <= _GREATEST_DIFFERENCE * np.linalg.norm(expected):
        raise RuntimeError("a prediction differs from the CPU's")
    return precision_name(low)
