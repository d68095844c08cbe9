"""`awapose evaluate awa`."""

import argparse
from collections.abc import Mapping
from typing import Any

from awapose_ext.cli.options import add_scored_files, writing_report
from awapose_ext.cli.tables import format_table
from awapose_ext.formats.files import encode_json
from awapose_ext.scoring.matching import MATCHING
from awapose_ext.scoring.pckb import MEASURES
from awapose_ext.scoring.pckb_files import evaluate_files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scored_files(parser)
    parser.add_argument(
        "--species-by-keypoint",
        nargs="?",
        const=next(iter(MEASURES)),
        choices=list(MEASURES),
        metavar="SCORE",
        help="also print this score for each species and keypoint (default: %(const)s)",
    )


def run(args: argparse.Namespace) -> int:
    writing = writing_report(args)
    evaluation = evaluate_files(args.labels, args.predictions)
    if args.report:
        from awapose_ext.reports.awa import write_run_report  # matplotlib is slow to import

        with writing:
            write_run_report(args.report, evaluation, args.labels, args.predictions)
    summary = evaluation.summary()
    if args.json:
        print(encode_json(summary, indent=True).decode(), end="")
    else:
        print(format_summary(summary, args.species_by_keypoint))
    return 0


def format_summary(summary: Mapping[str, Any], species_by_keypoint: str | None = None) -> str:
    """The tables of `Evaluation.summary()`, ending with the overall scores."""
    columns = [*MEASURES, "points"]
    blocks = [
        format_table([title, *columns], ([name, *(row[c] for c in columns)] for name, row in summary[key].items()))
        for title, key in (("Keypoint", "keypoints"), ("Species", "species"))
    ]
    if species_by_keypoint:
        grid = summary["species_by_keypoint"]
        rows = ([name, *(grid[s][name][species_by_keypoint] for s in grid)] for name in summary["keypoints"])
        blocks.append(format_table([species_by_keypoint, *grid], rows, digits=2))
    counts = summary["matching"]
    notes = [f"{counts[key]:,} animals {meaning}." for key, meaning in MATCHING.items() if counts[key]]
    if counts["unused_predictions"]:
        notes.append(f"{counts['unused_predictions']:,} predictions belong to no labelled animal, and do not count.")
    notes.append("PCKB is the authors' rule, as in their Table 2. PCKB-eq1 is their Equation 1, in image pixels.")
    if summary["synthetic"]:
        notes.append("The data is synthetic: these scores say nothing about real animals.")
    overall = format_table(["", *MEASURES], [["overall", *summary["overall"].values()]])
    return "\n\n".join([*blocks, "\n".join(notes), overall])
