"""The experiments through the real `mim`, with tiny models that are trained for a few steps."""

import csv
import json
import os
import signal
import subprocess
import sys
import time

import pytest

from awapose_ext.demo.panoramas import generate_jrdb
from awapose_ext.demo.quadrupeds import generate_awa
from awapose_ext.experiments.learning_curves import read_scalars
from awapose_ext.preparation.awa import prepare_awa

pytestmark = pytest.mark.slow
EVERY_EPOCH = ["train_cfg.val_interval=1", "default_hooks.checkpoint.interval=1"]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("experiments") / "my results, 1"


@pytest.fixture(scope="module")
def resumed(awapose, out):
    """The command of an experiment that was killed after its first checkpoint, and the result of giving it again."""
    generate_awa(out.parent, 8, 0)
    prepare_awa(out.parent / "AwA-Pose", out.parent, out.parent / "prepared")
    command = ["experiment", "awa-unseen", "--tiny", "--folds", "2", "--data", out.parent / "prepared", "--out", out]
    command += ["--cfg-options", "train_cfg.max_epochs=3", *EVERY_EPOCH]
    with subprocess.Popen([sys.executable, "-m", "awapose_ext", *command], start_new_session=True) as process:
        while not any(out.glob("runs/*/last_checkpoint")):
            assert process.poll() is None
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGKILL)
    return command, awapose(*command)


def test_a_killed_experiment_resumes_and_a_finished_one_only_reports(awapose, resumed, out):
    command, result = resumed
    (run,) = out.glob("runs/awa-unseen-fold2-*")
    assert "resuming" in result.stderr and "resumed epoch: " in (run / "train.log").read_text()
    assert list(read_scalars(run)["awa/PCKB@0.001"]) == [1, 2, 3]
    labels = out.parent / "prepared/unseen/fold2/test.json"
    scores = awapose("evaluate", "awa", "--labels", labels, "--predictions", run / "test/poses.json", "--json").stdout
    assert json.loads((out / "awa-unseen.json").read_text())["overall"] == json.loads(scores)["overall"]
    assert "The data is synthetic" in result.stdout and "hrnet-tiny.py" in (out / "awa-unseen.html").read_text()

    again = awapose(*command)
    assert again.stdout == result.stdout and again.stderr.count("finished earlier") == 2
    assert awapose(*command, "--dry-run").stdout == ""


@pytest.fixture(scope="module")
def jrdb_options(resumed, out):
    generate_jrdb(out.parent / "jrdb", {"train": 4, "val": 4}, 0, fresh=["train"])
    (source,) = out.glob("runs/awa-unseen-*/best_*.pth")
    options = ["--tiny", "--data", out.parent / "jrdb", "--validation", "val", "--out", out, "--init", source]
    return [*options, "--cfg-options", "train_cfg.max_epochs=1", "data.val_stride=2", *EVERY_EPOCH]


def test_the_printed_commands_of_table_3_run_and_are_picked_up(awapose, jrdb_options, out):
    script = awapose("experiment", "jrdb-init", *jrdb_options, "--dry-run").stdout
    shell = subprocess.run(["sh", "-c", script], cwd="/", capture_output=True, text=True)
    assert shell.returncode == 0, shell.stderr[-3000:]
    assert shell.stdout.count("with a random last layer") == shell.stdout.count("Nearest-match head") == 1
    assert awapose("experiment", "jrdb-init", *jrdb_options).stderr.count("finished earlier") == 6
    rows = list(csv.DictReader((out / "jrdb-init.csv").read_text().splitlines()))
    assert [row["method"] for row in rows] == ["From scratch", "Checkpoint + Random", "Checkpoint + Match"]
    for row in rows:  # the same frames were scored as in `mim test`
        assert f"OSPA {float(row['OSPA']):.4f}" in shell.stdout


def test_table_4_scores_given_and_detected_boxes(awapose, jrdb_options, out):
    boxes = ["--boxes", out.parent / "jrdb/labels/labels_2d_stitched"]
    awapose("experiment", "jrdb-detector", *jrdb_options, *boxes, "--detector-cfg-options", "train_cfg.max_epochs=1")
    methods = json.loads((out / "jrdb-detector.json").read_text())["methods"]
    assert list(methods) == ["Baseline", "Ours"]
    assert methods["Baseline"]["counts"]["labels"] == methods["Ours"]["counts"]["labels"] > 0
    assert "Learning curves of the detector" in (out / "jrdb-detector.html").read_text()
