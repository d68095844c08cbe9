"""`awapose experiment`."""

import argparse
import logging
from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

from awapose_ext.cli.options import add_overwrite
from awapose_ext.cli.tables import format_table
from awapose_ext.errors import InputError
from awapose_ext.experiments.awa import plan_folds
from awapose_ext.experiments.jrdb import plan_detector, plan_init
from awapose_ext.experiments.request import Plan, Request
from awapose_ext.experiments.steps import run_steps, shell_script
from awapose_ext.formats.files import check_size
from awapose_ext.formats.model_index import resolve
from awapose_ext.formats.outputs import Outputs, located
from awapose_ext.limits import MAX_CHECKPOINT_BYTES
from awapose_ext.preparation.awa_folds import FOLDS
from awapose_ext.reports.page import SYNTHETIC, report_paths, write_all
from awapose_ext.urls import is_url

log = logging.getLogger(__name__)

# Each experiment's planner, and the options that not all of them take.
_EXPERIMENTS: dict[str, tuple[Callable[[Request], Plan], set[str]]] = {
    "awa-seen": (partial(plan_folds, protocol="seen"), {"folds", "dinov2"}),
    "awa-unseen": (partial(plan_folds, protocol="unseen"), {"folds", "dinov2"}),
    "jrdb-init": (plan_init, {"validation", "dinov2"}),
    "jrdb-detector": (plan_detector, {"validation", "boxes", "detector_config", "detector_cfg_options"}),
}
_LAUNCHER_OPTIONS = {
    "gpus": (int, "the number of processes (default: 1)"),
    "gpus_per_node": (int, "for slurm"),
    "cpus_per_task": (int, "for slurm"),
    "partition": (str, "for slurm"),
    "srun_args": (str, "for slurm; write it as --srun-args='--time=48:00:00'"),
    "port": (int, "where the processes meet (default: a random one)"),
}


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", choices=list(_EXPERIMENTS), help="AwA-Pose's Table 2, or Table 3 or 4 of the JRDB-Pose paper")
    add("--out", type=Path, required=True, metavar="DIR", help="where the runs and the report go")
    add("--data", type=Path, required=True, metavar="ROOT", help="what `prepare awa` wrote, or the JRDB download")
    add("--tiny", action="store_true", help="use the tiny configs, which train on a CPU")
    add("--dinov2", action="store_true", default=None, help="also train DINOv2, and add it to the table")
    add("--config", type=Path, metavar="FILE", help="the pose config (default: the paper's recipe)")
    add("--init", metavar="CKPT", help="a pose checkpoint to start from, as a file, a URL or a name in the zoo")
    add("--cfg-options", nargs="+", action="extend", metavar="KEY=VALUE", help="changes to the pose config")
    add("--dry-run", action="store_true", help="print the unfinished steps as shell commands, and run nothing")
    add("--folds", type=int, nargs="+", choices=FOLDS, metavar="N", help="AwA-Pose's folds (default: 1 to 5)")
    add("--validation", nargs="+", metavar="NAME", help="JRDB's held-out scenes: paper (default), toolkit, or names")
    add_overwrite(parser)
    add = parser.add_argument_group("jrdb-detector").add_argument
    add("--boxes", type=Path, metavar="FILE_OR_DIR", help="the baseline's boxes, as `awapose submit` takes them")
    add("--detector-config", type=Path, metavar="FILE", help="the detector's config (default: the paper's recipe)")
    add("--detector-cfg-options", nargs="+", action="extend", metavar="KEY=VALUE", help="changes to that config")
    add = parser.add_argument_group("passed on to mim").add_argument
    add("--launcher", choices=["none", "pytorch", "slurm"], default="none")
    for name, (kind, meaning) in _LAUNCHER_OPTIONS.items():
        add(_flag(name), type=kind, help=meaning)


def _launcher(args: argparse.Namespace) -> list[str]:
    given = {name: getattr(args, name) for name in _LAUNCHER_OPTIONS if getattr(args, name) is not None}
    if args.launcher == "none":
        if given:
            raise InputError(f"{_flag(next(iter(given)))} does nothing without --launcher pytorch or slurm")
        return []
    if args.launcher == "slurm" and not {"partition", "gpus_per_node"} <= given.keys():
        raise InputError("--launcher slurm needs --partition and --gpus-per-node")
    given = {"launcher": args.launcher, "gpus": 1, **given}  # `mim test` has no default for --gpus
    return [word for name, value in given.items() for word in (_flag(name), str(value))]


def _request(args: argparse.Namespace) -> Request:
    args.init = args.init and resolve(args.init)
    given = {
        field.name: getattr(args, field.name) for field in fields(Request) if getattr(args, field.name) is not None
    }
    foreign = {name for _, names in _EXPERIMENTS.values() for name in names} - _EXPERIMENTS[args.name][1]
    if unused := sorted(foreign & given.keys()):
        raise InputError(f"{_flag(unused[0])} does not apply to {args.name}; leave it out")
    if args.init is not None and not is_url(args.init):
        check_size(Path(args.init), MAX_CHECKPOINT_BYTES)
    return replace(Request(**given), launcher=_launcher(args))


def run(args: argparse.Namespace) -> int:
    plan = _EXPERIMENTS[args.name][0](_request(args))
    if args.dry_run:
        if script := shell_script(plan.steps):
            print(script)
        log.info("%s this command without --dry-run writes the report.", "After that," if script else "All is done:")
        return 0
    paths = report_paths(args.out / args.name)
    outputs = Outputs(args.out, dict.fromkeys(paths, (located(args.data, args.out),)), overwrite=args.overwrite)
    run_steps(plan.steps)
    report = plan.report()
    with outputs.writing():
        write_all(args.out / args.name, report)
    print(format_table(report.table.header, report.table.all_rows))
    if report.synthetic:
        print(f"\n{SYNTHETIC}")
    log.info("Wrote %s", ", ".join(map(str, paths)))
    return 0
