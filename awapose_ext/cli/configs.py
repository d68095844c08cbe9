"""`awapose configs`."""

import argparse
import ast
from pathlib import Path

from awapose_ext import shipped
from awapose_ext.errors import InputError, some
from awapose_ext.formats.files import write_bytes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--copy", type=Path, metavar="DIR", help="copy them, with their bases, into this folder")


def run(args: argparse.Namespace) -> None:
    folder = args.copy or shipped.CONFIGS
    if args.copy:
        copies = {
            folder / path.relative_to(shipped.CONFIGS): path.read_bytes() for path in shipped.CONFIGS.glob("*/*.py")
        }
        if edited := [path for path, text in copies.items() if path.exists() and path.read_bytes() != text]:
            raise InputError(f"{some(edited)}: would be overwritten, with your edits; copy into another folder")
        for path, text in copies.items():
            write_bytes(path, text)
    for path in shipped.config_paths():
        summary = (ast.get_docstring(ast.parse(path.read_bytes())) or "").partition("\n")[0]
        print(f"{folder / path.relative_to(shipped.CONFIGS)}\n    {summary}")
