"""`awapose pick`."""

import argparse
import shlex
from pathlib import Path

from awapose_ext.cli.models import add_model_arguments, load_predictor, model_files
from awapose_ext.cli.options import count
from awapose_ext.errors import InputError, naming
from awapose_ext.formats.labelling_projects import FORMATS
from awapose_ext.formats.skeleton_file import load_skeleton
from awapose_ext.jobs.pick import pick_frames, plan_picking
from awapose_ext.skeletons import Skeleton

_OPEN = dict(
    dlc="Open its config.yaml in DeepLabCut, and label the frames",
    slp="Open its labels.slp in SLEAP, and label the suggested frames",
    coco="Upload its images to a CVAT task, and its annotations as COCO Keypoints; export over them when done",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", type=Path, nargs="+", metavar="VIDEO", help="videos, photos and folders of them")
    add("--count", type=count, required=True, metavar="N", help="how many frames, from all inputs together")
    add("--out", type=Path, required=True, metavar="DIR", help="a new folder, or that of earlier rounds")
    add("--format", choices=FORMATS, default="dlc", help="for DeepLabCut, SLEAP or CVAT (default: %(default)s)")
    add("--after", type=Path, nargs="+", default=[], metavar="DIR", help="other folders of frames not to pick again")
    add("--frames", action="store_true", help="take each folder of numbered images as a video")
    names = parser.add_mutually_exclusive_group().add_argument
    names("--keypoints", nargs="+", metavar="NAME", help="the keypoints to label, if there is no model yet")
    names("--skeleton", metavar="NAME_OR_FILE", help="the same, with their edges")
    add_model_arguments(parser, required=False)


def run(args: argparse.Namespace) -> int:
    if args.detector and not args.pose:
        raise InputError("--detector needs --pose")
    with naming("--keypoints"):
        skeleton = args.keypoints and Skeleton("animal", tuple(args.keypoints))
    skeleton = load_skeleton(args.skeleton) if args.skeleton else skeleton
    if args.pose:
        model_files(args)
    plan = plan_picking(args.inputs, args.out, args.count, args.format, after=args.after, frames=args.frames)
    labels = pick_frames(plan, args.count, load_predictor(args, skeleton=skeleton) if args.pose else None, skeleton)
    fewer = f", all that were left of the {args.count:,} wanted" * (len(labels.photos) < args.count)
    print(f"Picked {len(labels.photos):,} frames into {plan.folder}{fewer}. {_OPEN[args.format]}.")
    if args.pose:
        print(f"Its {len(labels.poses):,} poses are model-labelled: check every point, and add those that are missing.")
    elif not skeleton:
        print("First put your own keypoints in the place of bodypart1 to 3. --keypoints would have set them.")
    print(
        f"Then: {shlex.join(['awapose', 'prepare', 'custom', *map(str, [*args.after, args.out]), '--out', 'prepared'])}"
    )
    return 0
