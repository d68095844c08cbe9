"""`awapose prepare`."""

import argparse
import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from awapose_ext.cli.options import add_overwrite
from awapose_ext.cli.tables import format_table
from awapose_ext.errors import InputError, some
from awapose_ext.formats.labels import Labels
from awapose_ext.formats.model_index import resolve
from awapose_ext.preparation.awa import prepare_awa
from awapose_ext.preparation.awa_folds import leaked_photos
from awapose_ext.preparation.config_file import MODELS, OwnNetwork
from awapose_ext.preparation.custom import PreparedCustom, prepare_custom
from awapose_ext.preparation.custom_split import ENOUGH_VIDEOS
from awapose_ext.preparation.outcome import LeftOut
from awapose_ext.preparation.review import SHEET, SUSPECTS
from awapose_ext.preparation.splits import SPLITS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="kind", required=True)
    awa = kinds.add_parser("awa", help="AwA-Pose, from the authors' repository and the AwA2 photos")
    awa.add_argument("clone", type=Path, metavar="CLONE", help="a clone of github.com/prinik/AwA-Pose")
    awa.add_argument("--images", type=Path, required=True, metavar="DIR", help="JPEGImages, or a folder above it")
    awa.add_argument(
        "--folds",
        choices=["disjoint", "authors"],
        default="disjoint",
        help="test sets without leaks (the default), or the published ones, to compare with the paper's Table 2",
    )
    awa.add_argument("--multi-animal", action="store_true", help="also train on the photos with several animals")

    custom = kinds.add_parser(
        "custom", help="your own labels, from DeepLabCut, SLEAP, COCO, YOLO, CVAT, Label Studio or LabelMe"
    )
    add = custom.add_argument
    add("labels", type=Path, nargs="+", metavar="LABELS", help="label files, projects, or folders of them")
    add(
        "--images",
        type=Path,
        metavar="DIR",
        help="the photos' or videos' folder (default: look around each label file)",
    )
    add("--category", metavar="NAME", help="the category or skeleton to use (default: all that have keypoints)")
    add("--pixels", choices=["stored", "upright"], help="how photos with an EXIF rotation were shown for labelling")
    add("--skeleton", metavar="FILE", help="a skeleton file with sigmas, edges and flip pairs for your keypoints")
    add(
        "--model",
        metavar="|".join([*MODELS, "CONFIG"]),
        help="the network (default: that of --init, or the folder's earlier one, or dinov2)",
    )
    add("--init", metavar="CKPT", help="start training from this checkpoint, URL or name in the zoo")
    add("--table", type=Path, metavar="FILE", help="a correspondence file for --init, as `awapose suggest` writes")
    add(
        "--pseudo",
        type=Path,
        nargs="+",
        default=[],
        metavar="RESULT.json",
        help="also train on a model's confident poses",
    )
    flip = custom.add_mutually_exclusive_group().add_argument
    flip("--flip-pairs", nargs="+", metavar="LEFT:RIGHT", help="keypoints that swap in a mirror (default: by name)")
    flip("--no-flip", dest="flip_pairs", action="store_const", const=[], help="never mirror the photos")

    for kind in (awa, custom):
        kind.add_argument("--out", type=Path, required=True, metavar="OUT", help="the folder to write")
        kind.add_argument("--skip-missing", action="store_true", help="leave out labels whose photo is missing")
        kind.add_argument("--seed", type=int, default=0, help="for choosing photos (default: %(default)s)")
        add_overwrite(kind)


def run(args: argparse.Namespace) -> int:
    (_run_awa if args.kind == "awa" else _run_custom)(args)
    return 0


def _run_awa(args: argparse.Namespace) -> None:
    prepared = prepare_awa(
        args.clone,
        args.images,
        args.out,
        folds=args.folds,
        seed=args.seed,
        multi_animal=args.multi_animal,
        skip_missing=args.skip_missing,
        overwrite=args.overwrite,
    )
    labels, folds = prepared.labels, prepared.folds
    _print_kept(labels, prepared.left_out)
    print(f"Recovered {len(prepared.recovered):,} points from misspelt names.\n")
    names = {key: f"{key[0]}/fold{key[1]}" for key in folds}
    print(format_table(["Photos", *SPLITS], ([names[key], *(len(folds[key][s]) for s in SPLITS)] for key in folds)))
    print()
    if empty := [f"{names[key]}/{s}.json" for key in folds for s in SPLITS if not folds[key][s]]:
        print(f"These came out empty, for lack of photos: {', '.join(empty)}.")
    leaks = [leaked_photos(labels, split) for (protocol, _), split in folds.items() if protocol == "unseen"]
    if any(leaks):
        print(
            f"The authors' unseen folds leak: each trains on {min(leaks)} to {max(leaks)} photos of its test species."
        )
    if labels.info.synthetic:
        print("This data is synthetic.")
    print(f"Wrote {args.out / 'all.json'} and the folds beside it.")


def _model(name: str | None, init: str | None) -> str | Callable[[int], OwnNetwork] | None:
    if name in MODELS or not (name or init):
        return name
    if name and not Path(name).is_file():
        raise InputError(f"--model {name}: is neither a config file nor one of {', '.join(MODELS)}")
    from awapose_ext.models.own_network import checkpoint_network, own_network  # imports torch

    return partial(own_network, Path(name)) if name else partial(checkpoint_network, str(init))


def _run_custom(args: argparse.Namespace) -> None:
    init = args.init and resolve(args.init)
    prepared = prepare_custom(
        args.labels,
        args.out,
        images=args.images,
        category=args.category,
        pixels=args.pixels,
        flip_pairs=args.flip_pairs,
        skeleton=args.skeleton,
        model=_model(args.model, init),
        init=init,
        table=args.table,
        pseudo=args.pseudo,
        seed=args.seed,
        skip_missing=args.skip_missing,
        overwrite=args.overwrite,
    )
    labels, skeleton = prepared.labels, prepared.labels.skeleton
    _print_kept(labels, prepared.left_out)
    print(f"Photos are under {labels.image_root}.")
    if labels.info.boxes != "given":
        print("Animals without a box got one around their keypoints.")
    _print_split(prepared)

    mirror = [skeleton.keypoints[j] if j != i else None for i, j in enumerate(skeleton.flip_indices)]
    rows = zip(skeleton.keypoints, (labels.poses.scores > 0).sum(axis=0).tolist(), mirror, strict=True)
    print(format_table(["Keypoint", "labelled", "mirror image"], rows), end="\n\n")
    if skeleton.flip_pairs:
        print("Flipping is on, with the left/right pairs above. Check them; --flip-pairs sets others.")
    elif args.flip_pairs is not None or labels.info.own_skeleton:
        print("Flipping is off.")
    else:
        cause = f"no counterpart of {some(prepared.unpaired)}" if prepared.unpaired else "no left or right"
        print(f"Flipping is off: the names show {cause}. To turn it on, give --flip-pairs LEFT:RIGHT ...")
    _print_suspects(prepared, args.out)
    train = ["mim", "train", "mmpose", str(prepared.config), "--work-dir", str(args.out / "run")]
    print(f"Train with: {shlex.join(train)}")
    if prepared.detector_config:
        train = ["mim", "train", "mmdet", str(prepared.detector_config), "--work-dir", str(args.out / "detector")]
        print(f"Some photos hold several animals. Try `predict --detector animals`, or train one: {shlex.join(train)}")


def _print_split(prepared: PreparedCustom) -> None:
    how = dict(
        given="as your files are named", videos="by video, with whole videos held out", random="at random, by photo"
    )
    counts = ", ".join(f"{len(ids):,} {name}" for name, ids in prepared.split.items())
    print(f"Split {how[prepared.labels.info.folds or '']}: {counts}.")
    if prepared.model_labelled:
        print(f"Training also gets {prepared.model_labelled:,} model-labelled photos.")
    if prepared.kept:
        print(f"{prepared.kept:,} photos keep the split that they had in this folder.")
    if prepared.leaks:
        print(
            f"Warning: {len(prepared.leaks):,} validation or test photos have a duplicate or near-duplicate in another "
            f"split, which flatters the scores: {some(prepared.leaks, 2)}"
        )
    else:
        print("No photo has a duplicate in another split.")
    if prepared.shared_videos:
        print(
            f"Frames of the same video are in several splits ({some(prepared.shared_videos, 2)}), so scores on other "
            f"videos will be lower. With {ENOUGH_VIDEOS} or more videos, a new folder holds whole ones out."
        )
    print()


def _print_suspects(prepared: PreparedCustom, out: Path) -> None:
    print(f"Look at {out / SHEET} before you train: the animal's left is blue, and its right is orange.")
    if suspects := prepared.suspects:
        print(f"{len(suspects):,} labels look unlike the others. {out / SUSPECTS} lists them, most doubtful first:")
    for suspect in suspects[:5]:
        print(f"  {prepared.labels.photos[prepared.labels.poses.image_ids[suspect.row]].file_name}: {suspect.reason}")


def _print_kept(labels: Labels, left_out: LeftOut) -> None:
    print(
        f"Kept {len(labels.photos):,} photos of {len(set(labels.species)):,} species, with {labels.posed.sum():,} "
        f"animals and {(labels.poses.scores > 0).sum():,} labelled points."
    )
    if unposed := np.sum(~labels.posed):
        print(f"Also kept {unposed:,} boxes of crowds or of animals without keypoints, for training a detector.")
    for reason, names in left_out.items():
        things, why = reason.split(" ", 1)
        print(f"Left out {len(names):,} {things if len(names) > 1 else things[:-1]} {why}: {some(names, 2)}")
