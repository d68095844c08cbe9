"""`awapose demo`."""

import argparse
from pathlib import Path
from typing import Any

from awapose_ext.cli.options import add_overwrite
from awapose_ext.cli.tables import format_table
from awapose_ext.demo.run import awa_demo, claim, jrdb_demo
from awapose_ext.formats.files import write_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("demo_output"), metavar="DIR", help="default: %(default)s")
    parser.add_argument("--only", choices=("awa", "jrdb"), help="run one of the two pipelines")
    add_overwrite(parser)


def _print_awa(result: dict[str, Any]) -> None:
    rows = [(key, value, result["mean_pose"][key]) for key, value in result["overall"].items()]
    print(format_table(["AwA-Pose layout, held-out photos", "tiny HRNet", "mean pose"], rows))


def _print_jrdb(result: dict[str, Any]) -> None:
    both = (result, result["without_seam_handling"])
    rows = [(key, *(each["overall"][key] for each in both)) for key in result["overall"]]
    for title, key in (("Recall at the seam", "seam"), ("Recall elsewhere", "elsewhere")):
        rows.append((title, *(each["breakdown"]["seam"][key]["recall"] for each in both)))
    print(format_table(["JRDB-Pose layout, held-out sequences", "submission", "seam handling off"], rows))


def run(args: argparse.Namespace) -> None:
    out = args.out.absolute()
    claim(out, args.overwrite)
    print("The demo's data is synthetic. Its scores say nothing about AwA-Pose, JRDB-Pose or the papers.\n", flush=True)
    summary: dict[str, Any] = {"synthetic": True}
    for name, demo, show in (("awa", awa_demo, _print_awa), ("jrdb", jrdb_demo, _print_jrdb)):
        if args.only in (None, name):
            summary[name] = demo(out / name)
            show(summary[name])
            print(*(f"  {kind}: {path}" for kind, path in summary[name]["files"].items()), "", sep="\n", flush=True)
    write_json(out / "summary.json", summary, indent=True)
    print(f"All scores: {out / 'summary.json'}")
