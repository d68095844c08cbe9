"""The JRDB-Pose paper's ablations: Table 3 (initialisation) and Table 4 (the detector), on the validation scenes."""

import sys
from pathlib import Path

from awapose_ext.errors import InputError
from awapose_ext.experiments.learning_curves import describe, learning_curves
from awapose_ext.experiments.request import Plan, Request
from awapose_ext.experiments.runs import Run, digest
from awapose_ext.experiments.steps import BestCheckpoint, Step
from awapose_ext.formats import jrdb_layout as layout
from awapose_ext.formats.jrdb_boxes import read_detections
from awapose_ext.formats.jrdb_submission import Submission
from awapose_ext.preparation.data_settings import JRDBData, checked
from awapose_ext.reports.jrdb import Arm, jrdb_report
from awapose_ext.reports.page import Report
from awapose_ext.reports.published import TABLE_3, TABLE_4
from awapose_ext.scoring.jrdb import score_jrdb
from awapose_ext.shipped import config_path

_DUMP = "predictions"
_ZIP = "submission.zip"


def _scenes(request: Request) -> list[str]:
    return layout.resolve_sequences(request.validation)


def _data(request: Request) -> dict[str, object]:
    return {"data.root": request.data.absolute(), "data.validation": _scenes(request)}


def _held_out(run: Run) -> tuple[JRDBData, list[layout.View]]:
    """A run's data, and the views that it is tested on."""
    data = checked(run.resolved["data"], JRDBData, "data")
    data.views("train")  # refuses a split that leaves nothing to train on
    return data, data.views("test")


def _pose_run(request: Request, head: str | None) -> Run:
    """The run that starts from a checkpoint with this kind of `head`, or with None from no pose checkpoint."""
    settings = {"init.checkpoint": None} if head is None else {**request.init_setting, "init.head": head}
    variant = {None: "-imagenet", "random": "-coco-random", "match": ""}[head]
    name, labels = f"jrdb-{head or 'imagenet'}", [request.data / "labels"]
    return request.pose_run(
        name, f"jrdb/hrnet-w48{variant}.py", _data(request) | {"data.boxes": None, **settings}, labels
    )


def _sources(request: Request) -> dict[str, dict[str, object]]:
    return {"data": {"root": request.data.absolute(), "scored on": ", ".join(_scenes(request))}}


def plan_init(request: Request) -> Plan:
    plain, random, match = (_pose_run(request, head) for head in (None, "random", "match"))
    data, views = _held_out(match)
    if (source := match.resolved["init"]["checkpoint"]) is None:
        raise InputError(f"{match.config}: names no checkpoint to start from; give one with --init")
    # The arms have the paper's names only where they start from what the paper's did.
    coco = "COCO" if "coco" in Path(source).name.lower() else "Checkpoint"
    backbone = "ImageNet" if plain.resolved["model"]["backbone"].get("init_cfg") else "From scratch"
    runs = {backbone: plain, f"{coco} + Random": random, f"{coco} + Match": match}
    if request.dinov2:  # first, since the last row is the one that is shown in detail
        settings, labels = _data(request) | {"data.boxes": None}, [request.data / "labels"]
        runs = {"DINOv2": request.dinov2_run("jrdb-dinov2", "jrdb/dinov2.py", settings, labels), **runs}

    def report() -> Report:
        arms, frames = {}, {view.stem: list(data.read(view, "test").frames) for view in views}
        for name, run in runs.items():
            predictions = Submission(run.test_folder / _DUMP)
            scores = score_jrdb(request.data, predictions, frames=frames, tracking=False)
            arms[name] = Arm(predictions, scores, frames, paper=TABLE_3.get(name))
        return jrdb_report(
            "JRDB-Pose, the effect of initialisation",
            request.data,
            arms,
            _sources(request) | {name: describe(run) for name, run in runs.items()},
            notes=[f"Poses are estimated in the labels' own boxes. The Random and Match arms start from {source}."],
            paper_note="The shaded column is the paper's Table 3, not measured here. Its AP0.5 is read as OKS-AP50.",
            training=[learning_curves(runs)],
        )

    return Plan([step for run in runs.values() for step in (run.train(), run.test(_DUMP))], report)


def plan_detector(request: Request) -> Plan:
    if request.boxes is None:
        raise InputError("jrdb-detector needs --boxes: the baseline's detections on the validation scenes")
    boxes, pose = request.boxes.absolute(), _pose_run(request, "match")
    _, views = _held_out(pose)
    read_detections(boxes, views)  # a fault in them should show now, not after the training
    detector = Run.plan(
        "jrdb-detector",
        "mmdet",
        request.detector_config or config_path(f"jrdb/faster-rcnn-{'tiny' if request.tiny else 'r50'}.py"),
        request.runs,
        _data(request),
        inputs=[request.data / "labels"],
        options=request.detector_cfg_options,
        launcher=request.launcher,
    )

    def submit(name: str, key: str, *arguments: str | BestCheckpoint) -> Step:
        folder = request.runs / f"jrdb-submit-{name}-{digest([pose.folder.name, key])}"
        command = (
            *(sys.executable, "-m", "awapose_ext", "submit", str(request.data.absolute()), "--pose", pose.checkpoint),
            *(*arguments, "--out", str(folder / _ZIP), *(["--cameras"] if views[0].camera is not None else [])),
            *("--sequences", *_scenes(request)),
        )
        return Step(f"jrdb-submit-{name}", folder, "submit", command)

    submissions = {
        "Baseline": submit("baseline", digest(None, [boxes]), "--boxes", str(boxes)),
        "Ours": submit("ours", detector.folder.name, "--detector", detector.checkpoint),
    }

    def report() -> Report:
        arms = {}
        for name, step in submissions.items():
            predictions = Submission(step.folder / _ZIP)
            scores = score_jrdb(request.data, predictions, sequences=[view.stem for view in views])
            arms[name] = Arm(predictions, scores, paper=TABLE_4[name])
        return jrdb_report(
            "JRDB-Pose, the effect of the detector",
            request.data,
            arms,
            _sources(request)
            | {"pose model": describe(pose), "Baseline": {"boxes": boxes}, "Ours": describe(detector)},
            notes=[
                "One pose model, on the given boxes (Baseline) and on the trained detector's (Ours). Both go through "
                "the same thresholds and NMS, and are scored on the scenes that chose the checkpoints."
            ],
            paper_note="The shaded columns are the paper's Table 4, not measured here. They are for the hidden test "
            "set, and for a baseline of the official boxes without NMS, so they compare only roughly.",
            training=[
                learning_curves({"pose": pose}, "Learning curves of the pose model"),
                learning_curves({"detector": detector}, "Learning curves of the detector"),
            ],
        )

    return Plan([pose.train(), submissions["Baseline"], detector.train(), submissions["Ours"]], report)
