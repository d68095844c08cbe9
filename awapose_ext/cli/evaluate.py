"""`awapose evaluate`."""

import argparse

from awapose_ext.cli import evaluate_awa, evaluate_jrdb, evaluate_keypoints


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="kind", required=True)
    evaluate_keypoints.add_arguments(
        kinds.add_parser("keypoints", help="OKS-AP, PCK and pixel error, for any skeleton")
    )
    evaluate_awa.add_arguments(kinds.add_parser("awa", help="PCKB, the AwA-Pose paper's score"))
    evaluate_jrdb.add_arguments(kinds.add_parser("jrdb", help="the JRDB-Pose leaderboard's scores"))


def run(args: argparse.Namespace) -> int:
    return dict(keypoints=evaluate_keypoints.run, awa=evaluate_awa.run, jrdb=evaluate_jrdb.run)[args.kind](args)
