"""`predict` and `submit` on this machine's device, against `reference` on the CPU."""

import numpy as np
import pytest
import torch

from awapose_ext.formats.jrdb_layout import View
from awapose_ext.formats.jrdb_submission import Submission
from awapose_ext.formats.poses_file import read_predictions
from awapose_ext.geometry import boxes, cylinder
from awapose_ext.jobs import device_trial

REFERENCE = ("--backend", "reference", "--device", "cpu")


def assert_same_people(found, expected):
    """Rounding may tip a doubtful box over a threshold, or move it and its crop a little."""
    errors = []
    for image_id, wanted in expected.by_image().items():
        own = found[found.image_ids == image_id]
        for pose in (wanted[[row]] for row in range(len(wanted))):
            offsets = own.keypoints - pose.keypoints
            distances = np.hypot(cylinder.shortest(offsets[..., 0], 3760), offsets[..., 1])
            errors.append(np.median(distances, axis=1).min(initial=np.inf) / np.hypot(*boxes.sizes(pose.boxes)[0]))
    assert len(errors) > 50 and abs(len(found) - len(expected)) <= 0.05 * len(expected)
    assert np.mean(np.array(errors) < 0.01) >= 0.95


@pytest.fixture(scope="module")
def models(pose_checkpoint, detector_checkpoint):
    return "--pose", pose_checkpoint, "--detector", detector_checkpoint


def test_predict_agrees_with_the_reference(awapose, jrdb_root, models, tmp_path):
    photos = sorted((jrdb_root / "images" / View("train_0").image_folder).iterdir())[:12]
    for name, options in (("fast", ()), ("plain", REFERENCE)):
        log = awapose("predict", *photos, *models, "--panorama", "--out", tmp_path / name, *options).stderr
        assert not torch.cuda.is_available() or "slower torch path" not in log
    assert_same_people(*(read_predictions(tmp_path / name / "poses.json").poses for name in ("fast", "plain")))


def test_submit_agrees_with_the_reference(awapose, jrdb_root, models, tmp_path):
    for name, options in (("fast", ()), ("plain", REFERENCE)):
        awapose("submit", jrdb_root, *models, "--sequences", "train_0", "--out", tmp_path / f"{name}.zip", *options)
    assert_same_people(*(Submission(tmp_path / f"{name}.zip")["train_0"] for name in ("fast", "plain")))


def test_doctors_trial_passes():
    for device in device_trial.devices():
        device_trial.try_ops(device)
        assert device_trial.try_model(device) in ("bfloat16", "float16", "float32")
