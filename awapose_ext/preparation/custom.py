"""From a user's own labels to split COCO files, a skeleton file and a config that `mim train` runs."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from awapose_ext.errors import InputError, some
from awapose_ext.formats.label_files import read_label_files
from awapose_ext.formats.labels import Labels
from awapose_ext.formats.published_sigmas import published_sigmas
from awapose_ext.formats.skeleton_file import SKELETON_FILE, encode_skeleton, fit_skeleton, load_skeleton, read_skeleton
from awapose_ext.preparation.config_file import OwnNetwork, config_text, detector_text, earlier_model, start_line
from awapose_ext.preparation.custom_labels import Gathered, gather
from awapose_ext.preparation.custom_split import Member, Outcome, by_split, split_photos
from awapose_ext.preparation.duplicates import Glimpses, copy_source, is_blank
from awapose_ext.preparation.earlier_split import earlier_split
from awapose_ext.preparation.folder import earlier_set, write_folder
from awapose_ext.preparation.outcome import LeftOut
from awapose_ext.preparation.prepared_set import PreparedSet
from awapose_ext.preparation.pseudo_labels import add_pseudo_labels
from awapose_ext.preparation.review import review_files
from awapose_ext.preparation.splits import Split
from awapose_ext.preparation.survey import Pixels
from awapose_ext.preparation.suspects import Suspect, find_suspects
from awapose_ext.preparation.uncorrected import uncorrected_photos
from awapose_ext.skeletons import Skeleton
from awapose_ext.skeletons.sides import infer_pairs, parse_pairs
from awapose_ext.tracking.search import box_growth

log = logging.getLogger(__name__)

FEW_PHOTOS = 20


@dataclass(frozen=True)
class PreparedCustom:
    """What was written: `labels` is all.json, but for the `model_labelled` photos.

    Attributes:
        unpaired: The keypoints whose side keeps flipping off.
        kept: How many photos had their split in the folder already.
        leaks: The validation and test photos that have a copy or near-duplicate in another split.
        shared_videos: The videos that have frames in several splits.
    """

    labels: Labels
    split: Split
    left_out: LeftOut
    unpaired: list[str]
    config: Path
    detector_config: Path | None
    kept: int
    leaks: list[str]
    shared_videos: list[str]
    suspects: list[Suspect]
    model_labelled: int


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
    pseudo: Sequence[Path] = (),
    seed: int = 0,
    skip_missing: bool = False,
    overwrite: bool = False,
) -> PreparedCustom:
    """Write `out/{all,train,val,test}.json`, `out/skeleton.json`, `out/config.py` and the files for review.

    Where photos hold several animals, it also writes `out/detector.py`.

    Args:
        files: Label files, projects or folders of one skeleton, as `read_label_files` takes them.
        images: The photos' folder. By default they are looked for around each label file.
        flip_pairs: 'LEFT:RIGHT' texts; none at all turns flipping off. By default they are inferred from the names.
        skeleton: A skeleton file with the sigmas, edges and flip pairs for these keypoints.
        model: One of `MODELS`, or a function from the number of keypoints to the network. By default it is the
            one that the folder was prepared for, or else DINOv2.
        init: The path or URL of a checkpoint to start from, and `table` a correspondence file for it.
        pseudo: Results of `predict`, whose confident poses join the training split.
    """
    if images and not images.is_dir():
        raise InputError(f"{images}: no such folder; --images takes the folder that holds the photos")
    start = start_line(init, table, out)
    given = None if skeleton is None else load_skeleton(skeleton)
    left_out = LeftOut()
    read = read_label_files(files, category=category, images=images, names=given.keypoints if given else ())
    if untouched := uncorrected_photos(read):
        log.warning(
            "Warning: %d picked frames are just as the model drew them (%s). If nobody has checked them, they teach "
            "its mistakes and flatter its scores.",
            len(untouched),
            some(untouched, 2),
        )
    gathered = gather(read, out / "frames", left_out, images=images, pixels=pixels, skip_missing=skip_missing)
    labels, earlier = gathered.labels, earlier_set(out, "custom")
    chosen = fit_skeleton(given, labels.skeleton.keypoints, skeleton) if given else _edited_skeleton(earlier, labels)
    final, unpaired = _with_pairs(chosen or labels.skeleton, flip_pairs, infer=chosen is None)
    before = earlier_split(earlier, labels)
    outcome = _split(gathered, before.kept, seed)
    split = by_split(labels.photos, outcome.splits)
    if not (split["train"] and split["val"]):
        fix = ". Photos keep their split in this folder, so choose another --out" if before.kept else ""
        raise InputError(f"{some(files)}: training and validation need a labelled photo each{fix}")
    labels = replace(labels, skeleton=replace(final, sigmas=final.sigmas or published_sigmas(final)[1]))
    labels = labels.with_info(folds=outcome.kind, seed=seed, own_skeleton=chosen is not None or None)
    suspects = find_suspects(labels.poses, final := labels.skeleton)
    _warn_if_thin(labels, split)

    network = model(len(final)) if callable(model) else model or earlier_model(out)
    config = config_text(network, len(final), crops=box_growth(labels.poses[labels.posed]) is not None) + start
    editable = {SKELETON_FILE: encode_skeleton(final), "config.py": config.encode()}
    if several := len(labels.poses) > len(labels.photos):
        editable["detector.py"] = detector_text().encode()
    whole = add_pseudo_labels(pseudo, labels, split, gathered.thumbnails, out / "frames", images, left_out)
    added = [i for i in whole.photos if i not in labels.photos]
    write_folder(
        out,
        whole.with_info(former=before.former or None),
        {
            f"{name}.json": (ids + added * (name == "train"), dict(split=name, former=None))
            for name, ids in split.items()
        },
        files,
        earlier,
        editable=editable,
        others=review_files(labels, suspects),
        reads=[*(file.path for file in read), *pseudo, *([table] if table else [])],
        overwrite=overwrite,
    )
    names, detector = [photo.file_name for photo in labels.photos.values()], out / "detector.py" if several else None
    leaks = [names[row] for row in outcome.leaks]
    facts = len(before.kept), leaks, outcome.shared_videos, suspects, len(added)
    return PreparedCustom(labels, split, left_out, unpaired, out / "config.py", detector, *facts)


def _split(gathered: Gathered, kept: Mapping[int, str], seed: int) -> Outcome:
    labels, photos = gathered.labels, list(gathered.labels.photos.values())
    if overruled := [
        p.file_name
        for p in photos
        if gathered.named[p.id] in ("val", "test") and kept.get(p.id) not in (None, gathered.named[p.id])
    ]:
        log.warning(
            "Warning: %d photos keep the split that they have in this folder, and not their label file's (%s). "
            "A new --out follows the files.",
            len(overruled),
            some(overruled, 2),
        )
    glimpses = Glimpses.of(labels, gathered.thumbnails)
    keys = [
        p.file_name.rpartition("/")[2] if blank else p.pixel_hash
        for p, blank in zip(photos, is_blank(glimpses.thumbnails), strict=True)
    ]
    members = [
        Member(key, copy_source(p), p.video, gathered.named[p.id], kept.get(p.id))
        for key, p in zip(keys, photos, strict=True)
    ]
    return split_photos(members, glimpses.near(glimpses).tolist(), seed)


def _edited_skeleton(earlier: PreparedSet | None, labels: Labels) -> Skeleton | None:
    """The folder's own skeleton, if the user has edited it or given it, and it still fits."""
    if earlier is None or not (path := earlier.path.with_name(SKELETON_FILE)).is_file():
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
