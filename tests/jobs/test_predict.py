import json
import resource
import shutil
import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from pycocotools.coco import COCO
from stand_in_predictor import StandInPredictor, film, scene

from awapose_ext.errors import InputError
from awapose_ext.formats.images import read_image, write_image
from awapose_ext.formats.video import open_video
from awapose_ext.jobs.inputs import plan_outputs
from awapose_ext.jobs.predict import predict_files

RATE = Fraction(30000, 1001)


def predict(folder, predictor=None, draw=True, source="in", out="out", **options):
    plan = plan_outputs([folder / source], folder / out, draw=draw, **options)
    return predict_files(predictor or StandInPredictor(), plan)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def results(folder):
    """Without the hidden records."""
    return {path: data for path, data in contents(folder).items() if not path.parts[0].startswith(".")}


def test_images(tmp_path):
    write_image(tmp_path / "in/a.png", scene((10, 20, 255), (100, 50, 200)))
    write_image(tmp_path / "in/empty/a.png", scene(size=(50, 70)))
    report = predict(tmp_path)
    assert [(file.path.name, file.frames, file.poses) for file in report.written] == [("poses.json", 2, 2)]
    coco = COCO(tmp_path / "out/poses.json")
    assert [(i["file_name"], i["width"], i["height"]) for i in coco.imgs.values()] == [
        ("a.png", 160, 96),
        ("empty/a.png", 50, 70),
    ]
    assert [a["bbox"] for a in coco.imgToAnns[1]] == [[10, 20, 16, 32], [100, 50, 16, 32]]
    assert np.ptp(read_image(tmp_path / "out/drawn/a.jpg"), axis=-1).max() > 80  # colour on a grey picture


def test_video_with_two_subjects_and_empty_frames(tmp_path):
    film(tmp_path / "in/clip.mp4", [[], *([(10 + 4 * t, 8, 255), *[(120, 56, 200)] * (t != 5)] for t in range(10)), []])
    assert [(file.frames, file.poses, file.tracks) for file in predict(tmp_path).written] == [(12, 19, 2)]
    coco = COCO(tmp_path / "out/clip.json")
    assert list(coco.imgs) == list(range(12))
    table = pd.read_csv(tmp_path / "out/clip.csv", header=[0, 1, 2, 3]).iloc[:, 1:]["awapose"]
    assert table["track_1", "head", "x"].isna().to_numpy().nonzero()[0].tolist() == [0, 6, 11]
    for entry in coco.anns.values():
        row = table[f"track_{entry['track_id']}"].iloc[entry["image_id"]]
        assert row.tolist() == pytest.approx(entry["keypoints"], abs=1e-3)
    drawn = open_video(tmp_path / "out/drawn/clip.mp4")
    assert drawn.rate == RATE
    assert [np.ptp(frame, axis=-1).max() > 80 for frame in drawn.frames()] == [False, *[True] * 10, False]
    assert not (tmp_path / "out/poses.json").exists()


def test_a_panoramic_video_is_tracked_across_the_seam(tmp_path):
    film(tmp_path / "in/clip.mp4", [[(130 + 4 * t, 30, 255)] for t in range(12)])
    assert [(f.poses, f.tracks) for f in predict(tmp_path, StandInPredictor(panorama=True)).written] == [(12, 1)]


def test_broken_files_are_reported_and_the_rest_finished(tmp_path):
    film(tmp_path / "in/good.mp4", [[(3 * t, t, 255)] for t in range(60)])
    write_image(tmp_path / "in/good.jpg", scene((10, 20, 255)))
    (tmp_path / "in/cut.mp4").write_bytes((tmp_path / "in/good.mp4").read_bytes()[:-400])
    (tmp_path / "in/cut.jpg").write_bytes((tmp_path / "in/good.jpg").read_bytes()[:-100])
    (tmp_path / "in/empty.avi").touch()
    assert open_video(tmp_path / "in/cut.mp4").length == 60
    report = predict(tmp_path)
    assert list(dict.fromkeys(text.split(":")[0] for text in report.failures)) == [
        str(tmp_path / "in" / name) for name in ("cut.jpg", "cut.mp4", "empty.avi")
    ]
    assert sorted(map(str, contents(tmp_path / "out"))) == [
        *(
            ".awapose-results",
            "cut.csv",
            "cut.json",
            "drawn/.awapose-drawn",
            "drawn/cut.mp4",
            "drawn/good.jpg",
            "drawn/good.mp4",
        ),
        *("good.csv", "good.json", "poses.json", "summaries/.awapose-drawn", "summaries/cut.png", "summaries/good.png"),
    ]
    assert len(json.loads((tmp_path / "out/poses.json").read_text())["images"]) == 1
    shutil.copy(tmp_path / "in/good.jpg", tmp_path / "in/cut.jpg")
    assert [file.frames for file in predict(tmp_path).written][1:] == [60, 2]


def test_a_run_that_reads_nothing_keeps_earlier_results(tmp_path):
    write_image(tmp_path / "in/a.png", scene((10, 20, 255)))
    predict(tmp_path)
    before = contents(tmp_path / "out")
    (tmp_path / "in/a.png").write_text("no longer a picture")
    assert not predict(tmp_path, overwrite=True).written
    assert contents(tmp_path / "out") == before


@pytest.mark.parametrize("frames", [0, 1, 2, 9])
def test_an_interrupted_run_keeps_earlier_results(tmp_path, frames):
    for name in "ab":
        write_image(tmp_path / f"in/{name}.png", scene((10, 20, 255)))
    film(tmp_path / "in/clip.mp4", [[(10, 20, 255)]] * 10)
    predict(tmp_path)
    before = results(tmp_path / "out")
    with pytest.raises(KeyboardInterrupt):
        predict(tmp_path, StandInPredictor(weights="b", dies_after=frames))
    assert results(tmp_path / "out") == before


@pytest.mark.parametrize("room", [100, 3_000, 20_000])
def test_running_out_of_room_stops_the_run_and_keeps_earlier_results(tmp_path, room):
    film(tmp_path / "in/clip.mp4", [[(t, 20, 255)] for t in range(90)])
    predict(tmp_path)
    before, limits = results(tmp_path / "out"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(InputError, match=r"(\.json|clip\.\w+|results): cannot be written"):
            predict(tmp_path, StandInPredictor(weights="b"))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert results(tmp_path / "out") == before


@pytest.mark.slow
def test_memory_is_flat_over_a_video_ten_times_longer(tmp_path):
    peaks = []
    for length in (40, 40, 400):  # the first imports matplotlib
        film(tmp_path / "in/clip.mp4", [[(t % 140, 8, 255), (60, 56, 255)] for t in range(length)])
        tracemalloc.start()
        predict(tmp_path, draw=False, overwrite=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "result"), [("cam.mp4", r"cam\.json"), ("a.png", r"poses\.json")])
@pytest.mark.parametrize("second", ["day2", "day1"])  # a camera may also write today's file over yesterday's
def test_the_result_for_other_input_is_kept(tmp_path, name, result, second):
    def record(folder, x):
        path = tmp_path / folder / name
        film(path, [[(x, 20, 255)]] * 3) if name.endswith("mp4") else write_image(path, scene((x, 20, 255)))

    record("day1", 10)
    for _ in range(2):
        predict(tmp_path, source="day1")
    before = contents(tmp_path / "out")
    record(second, 90)
    with pytest.raises(InputError, match=rf"{result}: holds the result for other input.*--overwrite"):
        predict(tmp_path, source=second)
    assert contents(tmp_path / "out") == before
    predict(tmp_path, source=second, overwrite=True)
    assert predict(tmp_path, source=second).written and contents(tmp_path / "out") != before


def test_more_photos_replace_the_result_also_after_a_move(tmp_path):
    write_image(tmp_path / "lab/in/a.png", scene((10, 20, 255)))
    predict(tmp_path / "lab")
    shutil.move(tmp_path / "lab", tmp_path / "moved")
    write_image(tmp_path / "moved/in/b.png", scene((10, 20, 255)))
    assert [file.frames for file in predict(tmp_path / "moved").written] == [2]


def test_the_users_own_files_and_edits_are_kept(tmp_path):
    film(tmp_path / "in/walk.mp4", [[(10, 20, 255)]] * 3)
    (own := tmp_path / "in/walk.csv").write_text("mine")
    with pytest.raises(InputError, match=r"walk\.csv: exists"):
        predict(tmp_path, out="in")
    own.unlink()
    predict(tmp_path, out="in")
    own.write_text("corrected")
    with pytest.raises(InputError, match=r"walk\.csv: has been changed"):
        predict(tmp_path, out="in")
    assert own.read_text() == "corrected"


def test_two_runs_at_once_cannot_take_the_same_name(tmp_path):
    for day in ("day1", "day2"):
        film(tmp_path / day / "cam.mp4", [[(10, 20, 255)]])
    first, second = (plan_outputs([tmp_path / day], tmp_path / "out") for day in ("day1", "day2"))
    with first.outputs.writing(), pytest.raises(InputError, match="is being written from other input"):
        predict_files(StandInPredictor(), second)


def test_a_successful_run_clears_its_own_stale_drafts(tmp_path):
    film(tmp_path / "in/clip.mp4", [[(10, 20, 255)]])
    (tmp_path / "out/drawn").mkdir(parents=True)
    for name in (".clip.json.77.partial", "drawn/.clip.mp4.77.partial", ".other.json.78.partial"):
        (tmp_path / "out" / name).touch()
    predict(tmp_path)
    assert [path.name for path in tmp_path.rglob("*.partial")] == [".other.json.78.partial"]
