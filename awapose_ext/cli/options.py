"""Options that many commands share."""

import argparse
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from awapose_ext.errors import InputError
from awapose_ext.formats.outputs import located, one_output


def count(text: str) -> int:
    if (value := int(text)) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return value


def rate(text: str) -> float:
    if not 1e-4 <= (value := float(text)) <= 1e6:
        raise argparse.ArgumentTypeError(f"{text} is not a number of frames per second")
    return value


def add_frame_folders(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--frames", action="store_true", help="take each folder of numbered images as a video")
    parser.add_argument("--fps", type=rate, help="the frame rate of such folders and of TIFF stacks (default: 30)")


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite", action="store_true", help="also replace files that are not this command's result for this input"
    )


def add_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="also write a page of charts and pictures")
    add_overwrite(parser)


def add_scored_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--labels", type=Path, required=True, metavar="FILE", help="a COCO keypoint file")
    parser.add_argument(
        "--predictions", type=Path, required=True, metavar="FILE", help="a poses.json or a COCO result list"
    )
    parser.add_argument("--json", action="store_true", help="print every table as JSON")
    add_report(parser)


def writing_report(args: argparse.Namespace) -> AbstractContextManager[None]:
    """For a command that scores `--predictions` against `--labels`."""
    if not args.report:
        return nullcontext()
    if args.report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{args.report}: a report's name must end in .html")
    reads = [args.labels, args.predictions]
    inputs = [located(path, args.report.parent) for path in reads]
    advice = "Choose another --report, or give --overwrite."
    return one_output(args.report, inputs, overwrite=args.overwrite, reads=reads, advice=advice).writing()
