"""The AwA-Pose paper's Table 2: one model for each fold of a protocol."""

from collections.abc import Mapping

from awapose_ext.errors import InputError
from awapose_ext.experiments.learning_curves import describe, learning_curves
from awapose_ext.experiments.request import Plan, Request
from awapose_ext.experiments.runs import Run
from awapose_ext.formats.coco import read_labels
from awapose_ext.preparation.data_settings import PreparedData, checked
from awapose_ext.reports.awa import awa_report
from awapose_ext.reports.page import Report
from awapose_ext.scoring.pckb_files import Evaluation, evaluate_files

_DUMP = "poses.json"


def plan_folds(request: Request, protocol: str) -> Plan:
    """`protocol` is 'seen' or 'unseen'."""
    root = request.data.absolute()
    if not (root / "all.json").is_file():
        raise InputError(f"{root}: has no all.json; --data takes the folder that `awapose prepare awa` wrote")
    runs, others, tests = {}, {}, {}
    for fold in sorted(set(request.folds)):
        name, labels = f"fold {fold}", root / protocol / f"fold{fold}"
        settings = {"data.root": root, "data.protocol": protocol, "data.fold": fold}
        if request.dinov2:
            others[name] = request.dinov2_run(f"awa-{protocol}-dinov2-fold{fold}", "awa/dinov2.py", settings, [labels])
        settings = settings | request.init_setting
        runs[name] = request.pose_run(f"awa-{protocol}-fold{fold}", "awa/hrnet-w48.py", settings, [labels])
        data = checked(runs[name].resolved["data"], PreparedData, "data")
        for split in ("train", "val", "test"):  # a fault in the last fold should show now, not after the first four
            tests[name] = data.open(data.label_file(split))
            photos = tests[name].folder

    everyone = runs | {f"DINOv2, {name}": run for name, run in others.items()}

    def evaluations(runs: Mapping[str, Run]) -> dict[str, Evaluation]:
        return {name: evaluate_files(tests[name].path, run.test_folder / _DUMP) for name, run in runs.items()}

    def report() -> Report:
        everything = read_labels(root / "all.json")
        source = {"labels": root, "photos": photos, "folds": everything.info.folds}
        return awa_report(
            f"AwA-Pose, {protocol} animals",
            evaluations(runs),
            {"data": source, **{name: describe(run) for name, run in everyone.items()}},
            tests,
            data_set=everything,
            rivals={"DINOv2": evaluations(others)} if others else {},
            training=[learning_curves(runs)],
        )

    return Plan([step for run in everyone.values() for step in (run.train(), run.test(_DUMP))], report)
