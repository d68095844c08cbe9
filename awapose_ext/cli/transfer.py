"""`awapose transfer`."""

import argparse
from pathlib import Path

from awapose_ext.cli.options import add_overwrite
from awapose_ext.formats.model_index import resolve
from awapose_ext.formats.outputs import model_input, named, one_output
from awapose_ext.formats.skeleton_file import load_skeleton
from awapose_ext.skeletons import BUILT_IN


def add_arguments(parser: argparse.ArgumentParser) -> None:
    skeletons = f"{', '.join(BUILT_IN)} or a skeleton file"
    parser.add_argument("checkpoint", metavar="CKPT", help="a heatmap model's checkpoint, URL or name in the zoo")
    parser.add_argument("--to", required=True, metavar="SKELETON", help=skeletons)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE")
    parser.add_argument("--table", type=Path, metavar="FILE", help="a correspondence file, as from `awapose suggest`")
    parser.add_argument("--from", dest="stated", metavar="SKELETON", help=f"if CKPT does not say: {skeletons}")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    args.checkpoint = resolve(args.checkpoint)
    reads = [Path(name) for name in (args.checkpoint, args.to, args.table, args.stated) if name]
    inputs = [model_input(args.checkpoint, args.out), named("transfer", load_skeleton(args.to).keypoints)]
    output = one_output(args.out, inputs, overwrite=args.overwrite, reads=reads)
    from awapose_ext.jobs.transfer import transfer

    with output.writing():
        print(transfer(args.checkpoint, args.to, args.out, table=args.table, stated=args.stated))
