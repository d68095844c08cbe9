"""What a lab's recordings bring: reruns, damage, empty scenes, and tracks over the whole video."""

import json
import os

import av
import numpy as np
import pandas as pd
import pytest
import sleap_io
from stand_in_predictor import StandInPredictor, film, poses_in, scene

from awapose_ext.formats.images import write_image
from awapose_ext.jobs import predict_photos
from awapose_ext.jobs.inputs import plan_outputs
from awapose_ext.jobs.predict import predict_files
from awapose_ext.jobs.tracks import TrackSettings

pytestmark = pytest.mark.slow
WALK = [[(t, 8, 255), *[(140 - t, 56, 200)] * (not 20 < t < 80)] for t in range(100)]


def predict(folder, predictor=None, out="out", tracks=None, fps=None, **options):
    plan = plan_outputs([folder / "in"], folder / out, keep_raw=bool(tracks), **options)
    return predict_files(predictor or StandInPredictor(), plan, tracks=tracks, fps=fps)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def photos(folder, numbers):
    for n in numbers:
        write_image(folder / f"in/{n}.png", scene((n, 20, 255)))


@pytest.mark.parametrize(("stop", "left"), [(6, 106), (80, 36)])
def test_a_run_that_is_stopped_goes_on_to_the_same_files(tmp_path, monkeypatch, stop, left):
    monkeypatch.setattr(predict_photos, "IMAGES_PER_CHUNK", 4)
    photos(tmp_path, range(10))
    film(tmp_path / "in/walk.mp4", WALK)
    options = dict(draw=True, tracks=TrackSettings(2, smooth=True), formats=("csv", "h5"))
    predict(tmp_path, out="whole", **options)
    with pytest.raises(KeyboardInterrupt):
        predict(tmp_path, StandInPredictor(dies_after=stop), **options)
    predict(tmp_path, second := StandInPredictor(), **options)
    assert second.frames_seen == left
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


def test_a_rerun_does_only_what_has_changed(tmp_path):
    def frames_seen(weights="a", **options):
        report = predict(tmp_path, predictor := StandInPredictor(weights=weights), **options)
        assert [file.frames for file in report.written] == [len(list(tmp_path.glob("in/*.png"))), 5]
        return predictor.frames_seen

    photos(tmp_path, (1, 3))
    film(tmp_path / "in/walk.mp4", WALK[:5])
    assert (frames_seen(), frames_seen()) == (7, 0)
    photos(tmp_path, [2])
    assert frames_seen() == 1
    predict(tmp_path, out="fresh")
    assert contents(tmp_path / "out") == contents(tmp_path / "fresh")
    os.utime(tmp_path / "in/1.png")
    (tmp_path / "out/walk.csv").unlink()
    assert (frames_seen(), frames_seen(tracks=TrackSettings(smooth=True)), frames_seen("b")) == (6, 5, 8)


def test_lost_frames_keep_their_numbers_and_are_named_again_by_a_rerun(tmp_path):
    film(path := tmp_path / "in/walk.mp4", WALK[:40])
    with av.open(str(path)) as container:
        packet = [bytes(packet) for packet in container.demux(video=0) if packet.size][-1]
    path.write_bytes(path.read_bytes().replace(packet, b"\xff" * len(packet)))
    first, second = (predict(tmp_path, tracks=TrackSettings(smooth=True), draw=True) for _ in range(2))
    result = json.loads((tmp_path / "out/walk.json").read_text())
    (lost,) = [image["id"] for image in result["images"] if image.get("lost")]
    assert first.failures == second.failures == [f"{path}: 1 frame is lost to damage, and has no poses: {lost}"]
    assert {each["image_id"] for each in result["annotations"]} == set(range(40)) - {lost}
    assert (result["info"]["fps"], result["images"][30]["time"]) == (30000 / 1001, 1.001)


def test_a_folder_of_frames_is_a_video_whose_dropped_frames_are_reported(tmp_path, caplog):
    photos(tmp_path, (9, 10, 11, 14, 15))
    assert [
        (f.path.name, f.frames, f.tracks) for f in predict(tmp_path, frames=True, fps=10, formats=["slp"]).written
    ] == [("in.json", 5, 1)]
    assert "2 frames were dropped in recording, before frame 3 at 0.50 s" in caplog.text
    assert np.array_equal(sleap_io.load_slp(str(tmp_path / "out/in.slp"))[4].image, scene((15, 20, 255)))


def test_without_a_detector_an_empty_scene_has_empty_cells(tmp_path):
    class Alone(StandInPredictor):
        detector = None

        def stream(self, frames, **options):
            return ((key, rgb, poses_in([0, 0, 9, 9]).with_(scores=0.3 + rgb.max() / 500)) for key, rgb, _ in frames)

    film(tmp_path / "in/walk.mp4", [[], WALK[0], [], WALK[1]])
    assert predict(tmp_path, Alone()).written[0].poses == 4
    table = pd.read_csv(tmp_path / "out/walk.csv", header=[0, 1, 2], index_col=0)
    assert table.isna().all(axis=1).tolist() == [True, False, True, False]


def test_tracks_gives_what_predict_does(awapose, tmp_path):
    film(tmp_path / "in/walk.mp4", [frame * (t != 5) for t, frame in enumerate(WALK)])
    assert predict(tmp_path, out="plain").written[0].tracks == 3
    assert predict(tmp_path, tracks=TrackSettings(2, smooth=True)).written[0].tracks == 2
    assert (tmp_path / "out/walk.raw.json").read_bytes() == (tmp_path / "plain/walk.json").read_bytes()
    awapose("tracks", tmp_path / "plain/walk.json", "--out", tmp_path / "again", "--individuals", 2, "--smooth")
    for name in ("walk.json", "walk.csv", "summaries/walk.png"):
        assert (tmp_path / "again" / name).read_bytes() == (tmp_path / "out" / name).read_bytes()
    filled = [each for each in json.loads((tmp_path / "out/walk.json").read_text())["annotations"] if "filled" in each]
    assert [(each["image_id"], each["filled"]) for each in filled] == [(5, list(range(17)))] * 2
