"""`awapose evaluate`."""

import argparse

from awapose_ext.cli import evaluate_awa, evaluate_jrdb


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="kind", required=True)
    evaluate_awa.add_arguments(kinds.add_parser("awa", help="PCKB, for AwA-Pose or your own animals"))
    evaluate_jrdb.add_arguments(kinds.add_parser("jrdb", help="the JRDB-Pose leaderboard's scores"))


def run(args: argparse.Namespace) -> int:
    return evaluate_awa.run(args) if args.kind == "awa" else evaluate_jrdb.run(args)
