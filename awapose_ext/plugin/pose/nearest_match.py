"""Nearest-match initialisation of a heatmap head. The hook and `awapose transfer` both use it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from mmpose.datasets.datasets.utils import parse_pose_metainfo
from torch import Tensor

from awapose_ext.errors import InputError, some
from awapose_ext.formats.correspondence_file import read_table
from awapose_ext.formats.skeleton_file import load_skeleton
from awapose_ext.plugin.checkpoints import HEAD, Checkpoint, skeleton_of
from awapose_ext.skeletons import BUILT_IN, Correspondence, Skeleton, find_correspondence


def establish_skeleton(checkpoint: Checkpoint, name: object, stated: str | Path | None, option: str) -> Skeleton:
    """The checkpoint's skeleton. `stated` is the user's word for it, given through `option`."""
    found = skeleton_of(checkpoint, name)
    skeleton = found if stated is None else load_skeleton(stated)
    if skeleton is None:
        raise InputError(
            f"{name}: does not say which keypoints its head predicts, and their number cannot tell: COCO, JRDB-Pose "
            f"and AP-10K all have 17. Give {option}, as one of {', '.join(BUILT_IN)} or a skeleton file."
        )
    if found is not None and not found.same_keypoints(skeleton):
        raise InputError(f"{name}: predicts {some(found.keypoints)}, not the keypoints of {stated}; leave out {option}")
    return skeleton


def correspond(source: Skeleton, target: Skeleton, table: str | Path | Mapping[str, Any] | None) -> Correspondence:
    """`table` is a correspondence file, the table itself, or None for the shipped one or equal names."""
    if not isinstance(table, str | Path):
        rows = table and {name: (row,) if isinstance(row, str) else tuple(row) for name, row in table.items()}
        return find_correspondence(source, target, rows)
    rows = read_table(Path(table))
    try:
        return find_correspondence(source, target, rows)
    except InputError as error:
        raise InputError(f"{table}: {error}") from None


def last_layer(checkpoint: Checkpoint, skeleton: Skeleton, name: object) -> list[Tensor]:
    """The weight and the bias of the last convolution, checked to have a row for each keypoint."""
    layer = [checkpoint["state_dict"].get(key) for key in HEAD]
    if not all(isinstance(tensor, Tensor) for tensor in layer) or layer[0].ndim != 4:
        raise InputError(f"{name}: has no {HEAD[0]}; nearest match needs a heatmap head that ends in one convolution")
    if len(layer[0]) != len(skeleton):
        raise InputError(f"{name}: its head has {len(layer[0])} channels, but {skeleton.name!r} has {len(skeleton)}")
    return layer


def matched_rows(source: Tensor, fresh: Tensor, correspondence: Correspondence) -> Tensor:
    """Each target row is the mean of its counterparts in `source`, or its row of `fresh` if it has none."""
    fresh = fresh.detach().to(source)
    return torch.stack([source[list(row)].mean(0) if row else fresh[i] for i, row in enumerate(correspondence.rows)])


def replace_head(checkpoint: Checkpoint, layer: Sequence[Tensor], target: Skeleton) -> None:
    """Put in the new last layer and its skeleton, which is what keeps the checkpoint from being converted again.

    Training state is dropped, since it belongs to the old head.
    """
    checkpoint["state_dict"].update(zip(HEAD, layer, strict=True))
    checkpoint["meta"]["dataset_meta"] = parse_pose_metainfo(target.to_metainfo())
    for key in ("optimizer", "param_schedulers", "ema_state_dict", "message_hub"):
        checkpoint.pop(key, None)
