"""The AwA-Pose paper's Table 2: one model for each fold of a protocol."""

from awapose_ext.errors import InputError
from awapose_ext.experiments.report.awa import awa_report
from awapose_ext.experiments.report.page import Report
from awapose_ext.experiments.report.training import describe, learning_curves
from awapose_ext.experiments.request import Plan, Request
from awapose_ext.formats.coco import read_labels
from awapose_ext.scoring.pckb_files import evaluate_files

_DUMP = "poses.json"


def plan_folds(request: Request, protocol: str) -> Plan:
    """`protocol` is 'seen' or 'unseen'."""
    root = request.data.absolute()
    if not (root / "all.json").is_file():
        raise InputError(f"{root}: has no all.json; --data takes the folder that `awapose prepare awa` wrote")
    runs, tests = {}, {}
    for fold in sorted(set(request.folds)):
        files = [root / protocol / f"fold{fold}" / f"{split}.json" for split in ("train", "val", "test")]
        if unusable := [path for path in files if not len(read_labels(path).poses)]:
            raise InputError(f"{unusable[0]}: has no animals; prepare more photos, or choose other --folds")
        name = f"fold {fold}"
        settings = {"data.root": root, "data.protocol": protocol, "data.fold": fold, **request.init_setting}
        runs[name] = request.pose_run(f"awa-{protocol}-fold{fold}", "awa/hrnet-w48.py", settings, files)
        tests[name] = files[-1]

    def report() -> Report:
        everything = read_labels(root / "all.json")
        data = {"labels": root, "photos": everything.image_root, "folds": everything.info.folds}
        return awa_report(
            f"AwA-Pose, {protocol} animals",
            {name: evaluate_files(tests[name], run.test_folder / _DUMP) for name, run in runs.items()},
            {"data": data, **{name: describe(run) for name, run in runs.items()}},
            root,
            data_set=everything,
            training=[learning_curves(runs)],
        )

    return Plan([step for run in runs.values() for step in (run.train(), run.test(_DUMP))], report)
