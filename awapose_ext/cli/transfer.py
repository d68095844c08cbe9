"""`awapose transfer`."""

import argparse
from pathlib import Path

from awapose_ext.formats.files import check_not_input, check_writable
from awapose_ext.skeletons import BUILT_IN


def add_arguments(parser: argparse.ArgumentParser) -> None:
    skeletons = f"{', '.join(BUILT_IN)} or a skeleton file"
    parser.add_argument("checkpoint", metavar="CKPT", help="a heatmap model's checkpoint or URL")
    parser.add_argument("--to", required=True, metavar="SKELETON", help=skeletons)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE")
    parser.add_argument("--table", type=Path, metavar="FILE", help="a correspondence file, as from `awapose suggest`")
    parser.add_argument("--from", dest="stated", metavar="SKELETON", help=f"if CKPT does not say: {skeletons}")


def run(args: argparse.Namespace) -> None:
    check_not_input([args.out], [Path(name) for name in (args.checkpoint, args.to, args.table, args.stated) if name])
    check_writable(args.out.parent)
    from awapose_ext.jobs.transfer import transfer

    print(transfer(args.checkpoint, args.to, args.out, table=args.table, stated=args.stated))
