"""`awapose evaluate jrdb`."""

import argparse
from pathlib import Path
from typing import Any

from awapose_ext.cli.options import add_report, writing_report
from awapose_ext.cli.tables import format_table
from awapose_ext.formats.files import encode_json
from awapose_ext.formats.jrdb_layout import SPLITS
from awapose_ext.formats.jrdb_submission import Submission


def add_sequences(parser: argparse.ArgumentParser, verb: str) -> None:
    parser.add_argument(
        "--sequences",
        nargs="+",
        metavar="NAME",
        help=f"{verb} only these: sequence names, or a validation split ({' or '.join(SPLITS)}); default: all",
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--labels", type=Path, required=True, metavar="ROOT", help="the JRDB folder that holds labels/")
    parser.add_argument(
        "--predictions",
        type=Path,
        required=True,
        metavar="DIR_OR_ZIP",
        help="one <sequence>.json for each panorama, or one <sequence>_image<N>.json for each camera",
    )
    add_sequences(parser, "score")
    parser.add_argument("--json", action="store_true", help="print JSON in place of tables")
    add_report(parser)


def _table(title: str, rows: dict[str, dict[str, Any]], *last: tuple[str, dict[str, Any]]) -> str:
    named = [*rows.items(), *last]
    return format_table([title, *named[0][1]], ([name, *cells.values()] for name, cells in named))


def run(args: argparse.Namespace) -> int:
    from awapose_ext.scoring.jrdb import score_jrdb  # only now: SciPy is slow to import, and `evaluate awa` needs none

    writing = writing_report(args)
    predictions = Submission(args.predictions)
    result = score_jrdb(args.labels, predictions, sequences=args.sequences)
    if args.report:
        from awapose_ext.reports.jrdb import write_run_report  # and so does matplotlib

        with writing:
            write_run_report(args.report, args.labels, predictions, result)
    if args.json:
        print(encode_json(result, indent=True).decode(), end="")
        return 0
    breakdown = result["breakdown"]
    titles = {"joints": "joint", "visibility": "visibility", "height": "pose height", "seam": "place"}
    tables = [
        _table("sequence", result["sequences"], ("overall", result["overall"])),
        format_table(["cause", "OSPA"], breakdown["OSPA"].items()),
        *(_table(title, breakdown[key]) for key, title in titles.items()),
    ]
    print("\n\n".join(tables))
    return 0
