"""`awapose suggest`."""

import argparse
from pathlib import Path

from awapose_ext.cli.options import add_overwrite
from awapose_ext.cli.tables import format_table
from awapose_ext.errors import InputError
from awapose_ext.formats.correspondence_file import write_table
from awapose_ext.formats.files import check_size
from awapose_ext.formats.outputs import located, model_input, one_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("labels", type=Path, metavar="LABELS", help="the train.json from `awapose prepare custom`")
    parser.add_argument("--pose", required=True, metavar="CKPT", help="the model that training will start from")
    parser.add_argument("--pose-config", type=Path, metavar="FILE", help="for a checkpoint that holds no config")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the correspondence file to write")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    check_size(args.labels)
    inputs = [located(args.labels, args.out.parent), model_input(args.pose, args.out)]
    output = one_output(args.out, inputs, overwrite=args.overwrite, reads=[args.labels, Path(args.pose)])
    from awapose_ext.jobs.suggest import suggest_from
    from awapose_ext.predictor import Predictor

    correspondence, distances = suggest_from(args.labels, Predictor(args.pose, pose_config=args.pose_config))
    if not any(correspondence.rows):
        raise InputError(
            f"{args.pose}: is not confident of any keypoint near yours, so it does not know these animals. "
            "Start from it with --cfg-options init.checkpoint=CKPT init.head=random, or write the table by hand."
        )
    table = correspondence.table
    with output.writing():
        write_table(args.out, table)
    rows = [(name, " + ".join(row) or "(none)", far) for (name, row), far in zip(table.items(), distances, strict=True)]
    print(format_table(["Your keypoint", "starts from", "distance (box diagonals)"], rows))
    if correspondence.rows.count(()) > len(table) / 2:
        print("\nMost rows are empty: the model hardly knows these animals, so doubt the others too.", end="")
    print(f"\nWrote {args.out}. Check it, then train with --cfg-options init.checkpoint=CKPT init.table=THAT_FILE")
