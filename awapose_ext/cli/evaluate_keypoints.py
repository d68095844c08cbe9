"""`awapose evaluate keypoints`."""

import argparse
import gc
import logging
from collections.abc import Mapping
from typing import Any

from awapose_ext.allocator import keep_freed_memory
from awapose_ext.cli.options import add_scored_files, writing_report
from awapose_ext.cli.tables import format_table
from awapose_ext.formats.files import encode_json
from awapose_ext.formats.poses_file import read_predictions
from awapose_ext.scoring.bootstrap import LEVEL
from awapose_ext.scoring.keypoint_files import evaluate_keypoints

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scored_files(parser)
    parser.add_argument("--skeleton", metavar="FILE", help="a skeleton file with the OKS sigmas (default: the labels')")


def run(args: argparse.Namespace) -> int:
    writing = writing_report(args)
    keep_freed_memory()
    gc.disable()  # the files' millions of values hold no cycles, and looking for some takes a fifth of the time
    evaluation = evaluate_keypoints(args.labels, read_predictions(args.predictions), args.predictions, args.skeleton)
    summary = evaluation.summary()
    if args.report:
        from awapose_ext.reports.keypoints import write_report  # matplotlib is slow to import

        with writing:
            write_report(args.report, evaluation, summary, args.labels, args.predictions)
    if args.json:
        if evaluation.trained_on:
            log.warning(summary["notes"][-1])
        print(encode_json(summary, indent=True).decode(), end="")
    else:
        print(format_summary(summary, evaluation.sigma_note))
    return 0


def format_summary(summary: Mapping[str, Any], sigma_note: str) -> str:
    """It ends with the overall scores."""
    blocks = []
    for title, key in (("Keypoint", "keypoints"), ("Species", "species")):
        columns = list(next(iter(summary[key].values())))
        table = format_table([title, *columns], ([name, *row.values()] for name, row in summary[key].items()))
        blocks += [f"{table}\n{sigma_note}"] if len(summary[key]) > 1 else []
    bounds = summary["intervals"]["overall"]
    rows = ([name, summary["overall"][name], *(own or (None, None))] for name, own in bounds.items())
    overall = format_table(["Overall", "score", f"{LEVEL:.0%} from", "to"], rows)
    return "\n\n".join([*blocks, "\n".join(summary["notes"]), f"{overall}\n{sigma_note}"])
