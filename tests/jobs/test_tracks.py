import json

import numpy as np
import pandas as pd
import pytest
import sleap_io
from hypothesis import given
from label_samples import altered, result_or_refusal, save
from pens import SIZE, idf1, pen, write_result

from awapose_ext.errors import InputError
from awapose_ext.formats.poses_file import read_predictions
from awapose_ext.jobs import video_files
from awapose_ext.jobs.tracks import TrackSettings, track_files


@pytest.mark.slow
def test_a_result_of_format_1_across_the_seam(awapose, tmp_path):
    truth = pen(3, 3, 20, panorama=True)
    write_result(tmp_path / "pen.json", truth)
    options = "--individuals", 3, "--format", "json", "h5", "slp"
    assert "30 frames a second" in awapose("tracks", tmp_path / "pen.json", "--out", tmp_path / "out", *options).stderr
    result = read_predictions(tmp_path / "out/pen.json")
    poses, same = result.poses, truth[result.poses.ids - 1]
    assert (result.info.panorama, idf1(same.track_ids, poses.track_ids)) == (True, pytest.approx(1, abs=0.01))
    assert np.array_equal(poses.keypoints, same.keypoints)
    assert np.allclose(poses.boxes, same.boxes) and poses.boxes.max() > SIZE[0]
    table = pd.read_hdf(tmp_path / "out/pen.h5").to_numpy().reshape(600, 3, -1, 3)
    assert np.array_equal(table[poses.image_ids, poses.track_ids, :, :2], poses.keypoints)
    assert np.array_equal(
        sleap_io.load_slp(str(tmp_path / "out/pen.slp")).numpy(), table[..., :2].astype(np.float32), True
    )


def test_the_raw_result_is_never_replaced(tmp_path):
    write_result(path := tmp_path / "pen.json", pen(0, 2, 1))
    with pytest.raises(InputError, match="is an input"):
        track_files([path], tmp_path, TrackSettings(smooth=True), overwrite=True)


def test_results_of_one_name_are_kept_apart_and_a_bad_one_is_named(tmp_path):
    paths = [tmp_path / day / "cam.json" for day in ("day1", "day2")]
    for path in paths:
        write_result(path, pen(0, 2, 1))
    photos = save(tmp_path / "poses.json", json.loads(paths[0].read_text()) | dict(images=[]))
    written, failures = track_files([*paths, photos], tmp_path / "out", TrackSettings(), formats=["csv"])
    assert [file.path.name for file in written] == ["day1_cam.csv", "day2_cam.csv"]
    assert failures[0].startswith(f"{photos}: is not a video's result")


SMALL = dict(
    info=dict(format_version=1, fps=25),
    categories=[dict(id=1, keypoints=["a", "b"])],
    images=[dict(id=n, file_name=f"v#{n}", width=50, height=50, time=n / 25) for n in range(3)],
    annotations=[
        dict(image_id=n, keypoints=[n, 1, 1, 9, 9, 1], bbox=[0, 0, 9, 9], score=1, track_id=0) for n in range(3)
    ],
)


@given(altered(SMALL))
def test_any_result_is_tracked_or_refused(tmp_path, monkeypatch, content):
    monkeypatch.setattr(video_files.VideoSummary, "write", lambda *_: None)
    for settings in (TrackSettings(), TrackSettings(1, smooth=True)):
        result_or_refusal(track_files, [save(tmp_path / "a.json", content)], tmp_path / "out", settings, overwrite=True)


def test_the_reported_two_animals(shared_data, tmp_path):
    track_files([shared_data / "reports/two_animals.json"], tmp_path, TrackSettings(2))
    truth = np.array(json.loads((shared_data / "reports/two_animals_truth.json").read_text()))
    poses = read_predictions(tmp_path / "two_animals.json").poses
    assert poses.track_ids.tolist() == truth[truth >= 0].tolist()
