"""What a report says about training: each run's settings, and its learning curves."""

import json
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from awapose_ext.experiments.runs import Run
from awapose_ext.reports import charts
from awapose_ext.reports.page import Section

Series = dict[int, float]


def describe(run: Run) -> dict[str, object]:
    settings = [f"{key}={value}" for key, value in run.settings.items()]
    return {
        "config": run.config,
        "settings": shlex.join([*settings, *run.options]),
        "checkpoint": run.checkpoint.find(),
    }


def read_scalars(work_dir: Path) -> dict[str, Series]:
    """Everything that MMEngine logged, by name and step, over all of a run's starts.

    Losses are by iteration, and validation scores by epoch unless the run counts in iterations. A resumed start goes
    back to a checkpoint, and replaces what had been logged from there on.
    """
    scalars: dict[str, Series] = {}
    for path in sorted(work_dir.glob("*/vis_data/scalars.json")):  # the folders are named by time
        start: dict[str, Series] = {}
        for line in path.read_bytes().splitlines():
            with suppress(ValueError):  # a killed run leaves half a line
                record: dict[str, Any] = json.loads(line)
                for name, value in record.items():
                    start.setdefault(name, {})[record["step"]] = value
        for name, series in start.items():
            first = min(series)
            scalars[name] = {step: value for step, value in scalars.get(name, {}).items() if step < first} | series
    return scalars


def learning_curves(runs: Mapping[str, Run], title: str = "Learning curves") -> Section:
    """The training loss, and the validation score that chose the checkpoint, of runs of one kind."""
    logs = {name: read_scalars(run.folder) for name, run in runs.items()}
    config = next(iter(runs.values())).resolved
    chosen_by = config.get("default_hooks", {}).get("checkpoint", {}).get("save_best")
    score = chosen_by[0] if isinstance(chosen_by, list) else chosen_by
    unit = "epoch" if config.get("log_processor", {}).get("by_epoch", True) else "iteration"
    panels = []
    for key, x_label, y_label in (("loss", "iteration", "training loss"), (score, unit, f"validation {score}")):
        if lines := {name: (list(log[key]), list(log[key].values())) for name, log in logs.items() if key in log}:
            panels.append(charts.Panel(x_label, y_label, lines))
    if not panels:
        return Section(title, ["The runs logged no loss and no validation score."])
    return Section(title, charts=[charts.curves(panels, "The checkpoint with the best validation score is used.")])
