"""Stand-ins for trained weights, for checking and timing what does not depend on them."""

from typing import Any

import torch


def calibrate(model: Any, size: tuple[int, int]) -> None:
    """Give random weights norm statistics that suit them, so that values stay in the range of a trained model's.

    `size` is the height and width of the images that this is done on.
    """
    model.eval()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.train().momentum = 1.0
    for name, parameter in model.backbone.named_parameters():
        if name.endswith(("bn2.weight", "bn3.weight")):
            parameter.data.fill_(0.2)  # full-strength random blocks amplify rounding as no trained network does
    if hasattr(model, "level_embed"):  # Deformable DETR's and DINO's starts as whatever was in that memory
        torch.nn.init.normal_(model.level_embed)
    with torch.no_grad():
        model.extract_feat(torch.randn(4, 3, *size))
    model.eval()
