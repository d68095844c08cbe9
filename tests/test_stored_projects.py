"""Whole project folders under the real `mim`: one that release 0.1.0 wrote, and one that has moved."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from awapose_ext import Predictor, shipped
from awapose_ext.formats.poses_file import read_predictions

STORED = Path(__file__).parent / "fixtures/project-0.1.0"


@pytest.fixture
def lab(tmp_path):
    """Prepared, trained for 80 epochs and exported by 0.1.0, with its absolute paths made true here."""
    shutil.copytree(STORED, lab := tmp_path / "lab")
    for path in [*lab.glob("cats/*.json"), lab / "cats/config.py", lab / "cats/run/last_checkpoint"]:
        text = path.read_text().replace("/srv/lab", str(lab))
        path.write_text(text.replace("/opt/awapose/configs", str(shipped.CONFIGS)))
    return lab


def resume_and_test(mim, cats):
    command = ["mmpose", cats / "config.py", "--work-dir"]
    log = mim("train", *command, cats / "run", "--resume", "--cfg-options", "train_cfg.max_epochs=82").stdout
    assert f"Load checkpoint from {cats}/run/epoch_80.pth" in log and "resumed epoch: 80" in log
    mim("test", *command, cats / "test", "--checkpoint", cats / "run/epoch_82.pth")
    return json.loads(next(cats.glob("test/*/2*.json")).read_text())["pose/PCKB-eq1@0.05"]


@pytest.mark.parametrize("model", ["run/epoch_80.pth", "model.onnx"])
def test_its_models_predict_what_they_did(model):
    then, predictor = read_predictions(STORED / "results/poses.json"), Predictor(STORED / "cats" / model)
    now = [predictor.predict(STORED / "photos" / photo.file_name).keypoints[0] for photo in then.photos.values()]
    np.testing.assert_allclose(now, then.poses.keypoints, atol=0.3)


def test_it_resumes_and_tests(mim, lab):
    assert resume_and_test(mim, lab / "cats") == 1


def test_once_prepared_again_it_keeps_its_split_and_can_be_moved(awapose, mim, lab, tmp_path):
    def photos():
        files = [json.loads((lab / f"cats/{split}.json").read_text()) for split in ("train", "val", "test")]
        return [sorted(image["file_name"] for image in file["images"]) for file in files]

    before, own_settings = photos(), (lab / "cats/config.py").read_text().partition("\ncodec")[2]
    awapose("prepare", "custom", lab / "photos/labels.json", "--out", lab / "cats")
    assert photos() == before and own_settings in (lab / "cats/config.py.bak").read_text()
    with (lab / "cats/config.py").open("a") as file:
        file.write(f"codec{own_settings}")
    shutil.move(lab, moved := tmp_path / "another machine")
    assert resume_and_test(mim, moved / "cats") == 1
