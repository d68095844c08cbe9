"""`awapose predict`."""

import argparse
from pathlib import Path

from awapose_ext.cli.models import add_model_arguments, load_predictor, model_files, score
from awapose_ext.cli.options import add_frame_folders, add_overwrite, count
from awapose_ext.cli.tracks import add_track_arguments, print_written, track_settings
from awapose_ext.errors import InputError
from awapose_ext.jobs.inputs import plan_outputs
from awapose_ext.jobs.predict import predict_files
from awapose_ext.jobs.ranks import joined
from awapose_ext.jobs.video_files import DEFAULT_FORMATS, DRAW_THRESHOLD
from awapose_ext.options import POSE_THRESHOLD


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Without --detector or --boxes, each image or frame is taken to show one subject."
    parser.add_argument("inputs", type=Path, nargs="+", metavar="INPUT", help="images, videos and folders of them")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
    parser.add_argument("--boxes", type=Path, metavar="FILE", help="a COCO file's boxes, in place of --detector")
    parser.add_argument(
        "--detect-every",
        type=count,
        default=1,
        metavar="N",
        help="in videos, run --detector on one frame in N, and whenever a subject is lost (default: %(default)s)",
    )
    parser.add_argument("--panorama", action="store_true", help="the images' left and right edges meet")
    parser.add_argument("--skeleton", metavar="NAME_OR_FILE", help="give these keypoints, by their nearest matches")
    parser.add_argument("--table", type=Path, metavar="FILE", help="a correspondence file for --skeleton")
    parser.add_argument(
        "--threshold",
        type=score,
        default=POSE_THRESHOLD,
        metavar="SCORE",
        help="leave out poses that score less; without a detector, not from the JSON (default: %(default)s)",
    )
    parser.add_argument("--draw", action="store_true", help="also write pictures and videos with the poses on them")
    parser.add_argument(
        "--draw-threshold",
        type=score,
        default=DRAW_THRESHOLD,
        metavar="SCORE",
        help="do not draw keypoints that score less (default: %(default)s)",
    )
    add_frame_folders(parser)
    add_overwrite(parser)
    add_track_arguments(parser)
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.boxes and args.detector:
        raise InputError("give either --detector or --boxes, to say where the subjects are")
    if args.detect_every > 1 and not args.detector:
        raise InputError("--detect-every needs --detector")
    if (args.individuals or 1) > 1 and not (args.boxes or args.detector):
        raise InputError("--individuals above 1 needs a --detector, such as animals, to find each of them")
    protected = model_files(args) + [Path(name) for name in (args.skeleton, args.table) if name]
    plan = plan_outputs(
        args.inputs,
        args.out,
        draw=args.draw,
        frames=args.frames,
        formats=args.format or DEFAULT_FORMATS,
        keep_raw=bool(args.individuals or args.smooth),
        boxes=args.boxes,
        protected=protected,
        overwrite=args.overwrite,
    )
    with joined() as ranks:
        predictor = load_predictor(
            args,
            skeleton=args.skeleton,
            table=args.table,
            panorama=args.panorama,
            pose_threshold=args.threshold,
            detect_every=args.detect_every,
        )
        tracks = track_settings(args)
        report = predict_files(
            predictor, plan, ranks=ranks, draw_threshold=args.draw_threshold, tracks=tracks, fps=args.fps
        )
    return print_written(report.written, report.failures) if ranks.leads else 0
