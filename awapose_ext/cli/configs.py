"""`awapose configs`."""

import argparse
import ast
from pathlib import Path

from awapose_ext import shipped
from awapose_ext.cli.options import add_overwrite
from awapose_ext.formats.files import write_bytes
from awapose_ext.formats.outputs import Outputs, named


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--copy", type=Path, metavar="DIR", help="copy them, with their bases, into this folder")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    folder = args.copy or shipped.CONFIGS
    if args.copy:
        copies = {
            folder / path.relative_to(shipped.CONFIGS): path.read_bytes() for path in shipped.CONFIGS.rglob("*.py")
        }
        outputs = Outputs(
            folder,
            {path: [named("configs")] for path in copies},
            overwrite=args.overwrite,
            replaceable=lambda path: path.read_bytes() == copies[path],
            advice="Copy into another folder, or give --overwrite.",
        )
        with outputs.writing():
            for path, text in copies.items():
                write_bytes(path, text)
    for path in shipped.config_paths():
        summary = (ast.get_docstring(ast.parse(path.read_bytes())) or "").partition("\n")[0]
        print(f"{folder / path.relative_to(shipped.CONFIGS)}\n    {summary}")
