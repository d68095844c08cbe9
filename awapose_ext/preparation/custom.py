"""From a user's own labels to split COCO files, a skeleton file and a config that `mim train` runs."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from awapose_ext.errors import InputError, some
from awapose_ext.formats.labels import Labels
from awapose_ext.formats.skeleton_file import encode_skeleton, load_skeleton, read_skeleton
from awapose_ext.preparation.config_file import OwnNetwork, config_text, detector_text, earlier_model, start_line
from awapose_ext.preparation.custom_labels import gather
from awapose_ext.preparation.folder import earlier_set, write_folder
from awapose_ext.preparation.outcome import LeftOut
from awapose_ext.preparation.photo_search import Pixels
from awapose_ext.preparation.prepared_set import SKELETON_FILE, fit_skeleton
from awapose_ext.preparation.splits import Split, complete_split
from awapose_ext.skeletons import Skeleton
from awapose_ext.skeletons.sides import infer_pairs, parse_pairs
from awapose_ext.tracking.search import box_growth

log = logging.getLogger(__name__)

FEW_PHOTOS = 20


@dataclass(frozen=True)
class PreparedCustom:
    """What was written: `labels` is all.json. `unpaired` names the keypoints whose side keeps flipping off."""

    labels: Labels
    split: Split
    left_out: LeftOut
    unpaired: list[str]
    config: Path
    detector_config: Path | None


def prepare_custom(
    files: Sequence[Path],
    out: Path,
    *,
    images: Path | None = None,
    category: str | None = None,
    pixels: Pixels | None = None,
    flip_pairs: Sequence[str] | None = None,
    skeleton: str | Path | None = None,
    model: str | Callable[[int], OwnNetwork] | None = None,
    init: str | None = None,
    table: Path | None = None,
    seed: int = 0,
    skip_missing: bool = False,
    overwrite: bool = False,
) -> PreparedCustom:
    """Write `out/{all,train,val,test}.json`, `out/skeleton.json` and `out/config.py`.

    Where photos hold several animals, it also writes `out/detector.py`.

    Args:
        files: COCO keypoint files or DeepLabCut CSV files of one skeleton.
        images: The photos' folder. By default they are looked for around each label file.
        flip_pairs: 'LEFT:RIGHT' texts; none at all turns flipping off. By default they are inferred from the names.
        skeleton: A skeleton file with the sigmas, edges and flip pairs for these keypoints.
        model: One of `MODELS`, or a function from the number of keypoints to the network. By default it is the
            one that the folder was prepared for, or else DINOv2.
        init: The path or URL of a checkpoint to start from, and `table` a correspondence file for it.
    """
    if images and not images.is_dir():
        raise InputError(f"{images}: no such folder; --images takes the folder that holds the photos")
    start = start_line(init, table, out)
    given = None if skeleton is None else load_skeleton(skeleton)
    left_out = LeftOut()
    labels, named = gather(files, left_out, images=images, category=category, pixels=pixels, skip_missing=skip_missing)
    chosen = fit_skeleton(given, labels.skeleton.keypoints, skeleton) if given else _edited_skeleton(out, labels)
    final, unpaired = _with_pairs(chosen or labels.skeleton, flip_pairs, infer=chosen is None)
    split, is_given = complete_split(labels.photos, named, seed)
    if not split["val"]:
        raise InputError(f"{some(files)}: training and validation need a labelled photo each, and not copies of one")
    labels = replace(labels, skeleton=final).with_info(folds="given" if is_given else "random", seed=seed)
    labels = labels.with_info(own_skeleton=chosen is not None or None)
    _warn_if_thin(labels, split)

    network = model(len(final)) if callable(model) else model or earlier_model(out)
    config = config_text(network, len(final), crops=box_growth(labels.poses[labels.posed]) is not None) + start
    editable = {SKELETON_FILE: encode_skeleton(final), "config.py": config.encode()}
    if several := len(labels.poses) > len(labels.photos):
        editable["detector.py"] = detector_text().encode()
    write_folder(
        out,
        labels,
        {f"{name}.json": (ids, dict(split=name)) for name, ids in split.items()},
        files,
        editable=editable,
        reads=[table] if table else [],
        overwrite=overwrite,
    )
    return PreparedCustom(
        labels, split, left_out, unpaired, out / "config.py", out / "detector.py" if several else None
    )


def _edited_skeleton(out: Path, labels: Labels) -> Skeleton | None:
    """The folder's own skeleton, if the user has edited it or given it, and it still fits."""
    earlier, path = earlier_set(out, "custom"), out / SKELETON_FILE
    if earlier is None or not path.is_file():
        return None
    own = read_skeleton(path)
    if set(own.keypoints) != set(labels.skeleton.keypoints):
        return None
    own = own.select(labels.skeleton.keypoints)
    if own == earlier.skeleton and not earlier.labels.info.own_skeleton:
        return None
    log.info("Keeping the sigmas, edges and flip pairs in %s. Delete it to start again from the labels'.", path)
    return own


def _with_pairs(skeleton: Skeleton, texts: Sequence[str] | None, infer: bool) -> tuple[Skeleton, list[str]]:
    if texts is not None:
        return replace(skeleton, flip_pairs=parse_pairs(texts, skeleton.keypoints)), []
    if skeleton.flip_pairs or not infer:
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
