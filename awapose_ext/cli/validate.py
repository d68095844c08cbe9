"""`awapose validate`."""

import argparse
import logging
from pathlib import Path

from awapose_ext.cli.evaluate_jrdb import add_sequences
from awapose_ext.errors import InputError
from awapose_ext.scoring.validation import validate_submission

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("zip", type=Path, metavar="FILE.zip", help="the submission")
    parser.add_argument("--data", type=Path, required=True, metavar="ROOT", help="the JRDB folder that holds images/")
    add_sequences(parser, "check")
    parser.add_argument("--no-tracks", action="store_true", help="accept poses that have no track_id")


def run(args: argparse.Namespace) -> int:
    result = validate_submission(args.zip, args.data, sequences=args.sequences, tracks=not args.no_tracks)
    for warning in result.warnings:
        log.warning("warning: %s", warning)
    if result.problems:
        raise InputError("\n  ".join([f"{args.zip}: the leaderboard would not take it:", *result.problems]))
    print(f"{args.zip}: valid (files {result.files:,}, frames {result.frames:,}, poses {result.poses:,})")
    return 0
