"""From a user's own labels to split COCO files, a skeleton file and a config that `mim train` runs."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from awapose_ext.errors import InputError, some
from awapose_ext.formats.coco import encode_labels
from awapose_ext.formats.correspondence_file import read_table
from awapose_ext.formats.files import check_not_input, check_writable
from awapose_ext.formats.labels import Labels
from awapose_ext.formats.skeleton_file import encode_skeleton
from awapose_ext.preparation.custom_labels import gather
from awapose_ext.preparation.outcome import LeftOut, write_together
from awapose_ext.preparation.photo_search import Pixels
from awapose_ext.preparation.splits import SPLITS, Split, complete_split
from awapose_ext.shipped import config_path
from awapose_ext.skeletons import Skeleton
from awapose_ext.skeletons.sides import infer_pairs, parse_pairs
from awapose_ext.urls import is_url

log = logging.getLogger(__name__)

MODELS = ("tiny", "w48")
FEW_PHOTOS = 20
_EDITABLE = ("skeleton.json", "config.py")


@dataclass(frozen=True)
class PreparedCustom:
    """What was written: `labels` is all.json. `unpaired` names the keypoints whose side keeps flipping off."""

    labels: Labels
    split: Split
    left_out: LeftOut
    unpaired: list[str]
    config: Path


def prepare_custom(
    files: Sequence[Path],
    out: Path,
    *,
    images: Path | None = None,
    category: str | None = None,
    pixels: Pixels | None = None,
    flip_pairs: Sequence[str] | None = None,
    model: str = "tiny",
    init: str | None = None,
    table: Path | None = None,
    seed: int = 0,
    skip_missing: bool = False,
) -> PreparedCustom:
    """Write `out/{all,train,val,test}.json`, `out/skeleton.json` and `out/config.py`.

    Args:
        files: COCO keypoint files or DeepLabCut CSV files of one skeleton.
        images: The photos' folder. By default they are looked for around each label file.
        flip_pairs: 'LEFT:RIGHT' texts; none at all turns flipping off. By default they are inferred from the names.
        init: The path or URL of a checkpoint to start from, and `table` a correspondence file for it.
    """
    if images and not images.is_dir():
        raise InputError(f"{images}: no such folder; --images takes the folder that holds the photos")
    start = _start(init, table)
    outputs = [*(f"{name}.json" for name in ("all", *SPLITS)), *_EDITABLE]
    check_not_input((out / name for name in outputs), [*files, *([table] if table else [])])
    left_out = LeftOut()
    labels, named = gather(files, left_out, images=images, category=category, pixels=pixels, skip_missing=skip_missing)
    skeleton, unpaired = _with_pairs(labels.skeleton, flip_pairs)
    split, given = complete_split(labels.photos, named, seed)
    if not split["val"]:
        raise InputError(f"{some(files)}: training and validation need a labelled photo each, and not copies of one")
    labels = replace(labels, skeleton=skeleton).with_info(folds="given" if given else "random", seed=seed)
    _warn_if_thin(labels, split)

    contents = {f"{name}.json": encode_labels(labels.subset(ids).with_info(split=name)) for name, ids in split.items()}
    contents |= {"all.json": encode_labels(labels), "skeleton.json": encode_skeleton(skeleton)}
    contents["config.py"] = (_config(out, model, skeleton) + start).encode()
    check_writable(out)
    for name in _EDITABLE:
        if (out / name).is_file() and (earlier := (out / name).read_bytes()) != contents[name]:
            contents[f"{name}.bak"] = earlier
            log.warning("%s changes; the earlier one is kept as %s.bak", out / name, name)
    write_together((out / name, content) for name, content in contents.items())
    return PreparedCustom(labels, split, left_out, unpaired, out / "config.py")


def _with_pairs(skeleton: Skeleton, texts: Sequence[str] | None) -> tuple[Skeleton, list[str]]:
    if texts is not None:
        return replace(skeleton, flip_pairs=parse_pairs(texts, skeleton.keypoints)), []
    if skeleton.flip_pairs:
        return skeleton, []
    pairs, unpaired = infer_pairs(skeleton.keypoints)
    # Mirroring a left ear that has no right one would teach the model that either ear is the left.
    return replace(skeleton, flip_pairs=() if unpaired else pairs), unpaired


def _warn_if_thin(labels: Labels, split: Split) -> None:
    if len(labels.photos) < FEW_PHOTOS:
        log.warning("Warning: only %d photos. That tests the set-up, but trains no useful model.", len(labels.photos))
    taught = labels.subset(split["train"]).poses.scores.any(axis=0)
    if never := [name for name, seen in zip(labels.skeleton.keypoints, taught, strict=True) if not seen]:
        log.warning("Warning: no training photo has %s, which the model therefore cannot learn.", some(never))


def _config(out: Path, model: str, skeleton: Skeleton) -> str:
    flip = bool(skeleton.flip_pairs)
    return (
        "# Written by `awapose prepare custom`. Settings added here override those of the base config.\n"
        f"_base_ = [{_literal(config_path(f'custom/hrnet-{model}.py'))}]\n"
        f"data = dict(root={_literal(out.resolve())}, flip={flip})\n"
        f"model = dict(head=dict(out_channels={len(skeleton)}), test_cfg=dict(flip_test={flip}))\n"
    )


def _start(init: str | None, table: Path | None) -> str:
    """The config's line that starts training from a checkpoint, if one is given."""
    if not init:
        if table:
            raise InputError("--table says how to start from a checkpoint; name that with --init")
        return ""
    if table:
        read_table(table)
    if not is_url(init):
        if not Path(init).is_file():
            raise InputError(f"{init}: no such file; --init takes a checkpoint's path or URL")
        init = str(Path(init).resolve())
    return f"init = dict(checkpoint={_literal(init)}, table={_literal(table.resolve()) if table else None})\n"


def _literal(text: object) -> str:
    """A Python string literal. MMEngine rewrites `{{ ... }}` anywhere in a config's text, so braces are escaped."""
    return ascii(str(text)).replace("{", r"\x7b")
