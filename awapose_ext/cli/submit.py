"""`awapose submit`."""

import argparse
from pathlib import Path

from awapose_ext.cli.evaluate_jrdb import add_sequences
from awapose_ext.cli.models import add_model_arguments, load_predictor, model_files, score
from awapose_ext.cli.options import add_overwrite
from awapose_ext.cli.tables import format_table
from awapose_ext.errors import InputError
from awapose_ext.formats.jrdb_layout import SPLITS
from awapose_ext.jobs.ranks import joined
from awapose_ext.jobs.submit import make_submission, plan_submission
from awapose_ext.options import POSE_THRESHOLD
from awapose_ext.scoring.threshold import Curve


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "A run that was stopped continues when the same command is given again."
    parser.add_argument("root", type=Path, metavar="ROOT", help="the JRDB folder that holds images/")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.zip", help="the submission")
    parser.add_argument("--cameras", action="store_true", help="use the five cameras' images, not the panoramas")
    add_sequences(parser, "submit")
    parser.add_argument("--boxes", type=Path, metavar="FILE_OR_DIR", help="a detector's boxes, in place of --detector")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--threshold",
        type=score,
        default=POSE_THRESHOLD,
        metavar="SCORE",
        help="leave out poses that score less (default: %(default)s)",
    )
    choice.add_argument(
        "--pick-threshold",
        type=Path,
        metavar="LABELLED_ROOT",
        help="use the threshold with the lowest OSPA on this JRDB folder's validation scenes, and print the curve",
    )
    parser.add_argument(
        "--validation",
        nargs="+",
        metavar="NAME",
        help=f"the scenes for --pick-threshold: sequence names, or a split ({' or '.join(SPLITS)}); default: paper",
    )
    parser.add_argument("--drop-last-frame", action="store_true", help="leave out each sequence's last frame")
    parser.add_argument("--no-seam", action="store_true", help="treat panoramas as flat images, for comparison")
    add_overwrite(parser)
    add_model_arguments(parser)


def _format_curve(curve: Curve) -> str:
    points = enumerate(zip(curve.thresholds.tolist(), curve.ospa.tolist(), strict=True))
    rows = [
        (f"{threshold:.2f}{' (best)' * (threshold == curve.best)}", ospa)
        for i, (threshold, ospa) in points
        if i % 5 == 0 or threshold == curve.best
    ]
    return format_table(["Threshold", "OSPA"], rows, digits=4)


def run(args: argparse.Namespace) -> int:
    if bool(args.detector) == bool(args.boxes):
        raise InputError("give either --detector or --boxes, to say where the people are")
    if args.validation and not args.pick_threshold:
        raise InputError("--validation needs --pick-threshold; to submit only those scenes, use --sequences")
    plan = plan_submission(
        args.root,
        args.out,
        cameras=args.cameras,
        sequences=args.sequences,
        boxes=args.boxes,
        drop_last_frame=args.drop_last_frame,
        labelled_root=args.pick_threshold,
        validation=args.validation or "paper",
        protected=model_files(args),
        overwrite=args.overwrite,
    )
    with joined() as ranks:
        predictor = load_predictor(args, skeleton="jrdb", pose_threshold=0.0)
        result = make_submission(predictor, plan, threshold=args.threshold, seam=not args.no_seam, ranks=ranks)
    if result:
        if result.curve:
            print(_format_curve(result.curve))
        counts = result.validation
        print(
            f"{args.out}: valid (files {counts.files:,}, frames {counts.frames:,}, poses {counts.poses:,}, "
            f"threshold {result.threshold:g})"
        )
    return 0
