"""The `awapose` command."""

import argparse
import importlib
import io
import logging
import os
import signal
import sys
import warnings
from collections.abc import Sequence

import wrapt

from awapose_ext import __version__
from awapose_ext.errors import InputError

# Each command is the module of that name, with `add_arguments(parser)` and `run(args) -> exit status`.
# Only the one that is called gets imported, which keeps torch out of those that do not need it.
COMMANDS = {
    "demo": "train and test both pipelines on generated data",
    "doctor": "check the installation",
    "configs": "list the shipped configs, or copy them out",
    "prepare": "turn AwA-Pose or your own labels into training files",
    "suggest": "suggest which of a model's keypoints match your own",
    "transfer": "give a checkpoint a nearest-match head for another skeleton",
    "evaluate": "score predictions against labels",
    "predict": "estimate poses in images and videos",
    "tracks": "track and smooth a video's saved poses again",
    "pick": "choose frames that are worth labelling",
    "submit": "make a JRDB-Pose leaderboard submission",
    "validate": "check a JRDB-Pose submission",
    "export": "write a pose model as ONNX",
    "experiment": "run one of the papers' tables",
}


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="awapose", description="AwA-Pose and JRDB-Pose for MMPose and MMDetection.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if name in argv[:1]:
            module = importlib.import_module(f"awapose_ext.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run_command=module.run)
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    warnings.filterwarnings("ignore", "pkg_resources is deprecated")
    warnings.filterwarnings("ignore", module=r"(mmengine|mmcv|mmpose|mmdet|mim|torch)\b")  # not for users to fix
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    args = _parse(sys.argv[1:] if argv is None else argv)
    wrapt.register_post_import_hook(lambda images: images.lift_pillows_limit(), "awapose_ext.formats.images")
    log = logging.getLogger("awapose_ext")
    log.handlers, log.propagate = [logging.StreamHandler(sys.stderr)], False
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are removed under torchrun and Slurm
    try:
        return int(args.run_command(args) or 0)
    except InputError as error:
        message = str(error)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it exits
        return 1
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except KeyboardInterrupt:
        print("awapose: interrupted", file=sys.stderr)
        return 130
    print(f"awapose: error: {message}", file=sys.stderr)
    return 1
