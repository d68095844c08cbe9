"""`awapose predict`."""

import argparse
from pathlib import Path

from awapose_ext.cli.models import add_model_arguments, load_predictor, model_files, score
from awapose_ext.cli.options import add_overwrite
from awapose_ext.cli.tables import format_table
from awapose_ext.errors import InputError
from awapose_ext.formats.files import printable
from awapose_ext.jobs.inputs import plan_outputs
from awapose_ext.jobs.predict import DRAW_THRESHOLD, predict_files
from awapose_ext.jobs.ranks import joined
from awapose_ext.options import POSE_THRESHOLD


def count(text: str) -> int:
    if (value := int(text)) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Without --detector or --boxes, each image or frame is taken to show one subject."
    parser.add_argument("inputs", type=Path, nargs="+", metavar="INPUT", help="images, videos and folders of them")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
    parser.add_argument("--boxes", type=Path, metavar="FILE", help="a COCO file's boxes, in place of --detector")
    parser.add_argument("--panorama", action="store_true", help="the images' left and right edges meet")
    parser.add_argument("--skeleton", metavar="NAME_OR_FILE", help="give these keypoints, by their nearest matches")
    parser.add_argument("--table", type=Path, metavar="FILE", help="a correspondence file for --skeleton")
    parser.add_argument(
        "--threshold",
        type=score,
        default=POSE_THRESHOLD,
        metavar="SCORE",
        help="leave out detected poses that score less (default: %(default)s)",
    )
    parser.add_argument("--draw", action="store_true", help="also write pictures and videos with the poses on them")
    parser.add_argument(
        "--draw-threshold",
        type=score,
        default=DRAW_THRESHOLD,
        metavar="SCORE",
        help="do not draw keypoints that score less (default: %(default)s)",
    )
    parser.add_argument(
        "--max-individuals",
        type=count,
        metavar="N",
        help="put only a video's N longest tracks in its CSV (default: as many as a spreadsheet opens)",
    )
    add_overwrite(parser)
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.boxes and args.detector:
        raise InputError("give either --detector or --boxes, to say where the subjects are")
    protected = model_files(args) + [Path(name) for name in (args.skeleton, args.table) if name]
    plan = plan_outputs(
        args.inputs, args.out, draw=args.draw, boxes=args.boxes, protected=protected, overwrite=args.overwrite
    )
    with joined() as ranks:
        predictor = load_predictor(
            args, skeleton=args.skeleton, table=args.table, panorama=args.panorama, pose_threshold=args.threshold
        )
        report = predict_files(
            predictor, plan, ranks=ranks, draw_threshold=args.draw_threshold, max_individuals=args.max_individuals
        )
    if not ranks.leads:
        return 0
    if report.written:
        rows = [(printable(file.path), file.frames, file.poses, file.tracks) for file in report.written]
        print(format_table(["File", "Frames", "Poses", "Tracks"], rows))
    if report.failures:
        rest = "; the rest are finished" if report.written else ""
        raise InputError(
            "\n  ".join([f"{len(report.failures):,} of the inputs cannot be read{rest}:", *report.failures])
        )
    return 0
