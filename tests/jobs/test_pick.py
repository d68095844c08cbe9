import os

import numpy as np
import pytest
import sleap_io
from stand_in_predictor import StandInPredictor, film, poses_in

from awapose_ext.errors import InputError
from awapose_ext.formats.images import read_image
from awapose_ext.jobs.pick import pick_frames, plan_picking
from awapose_ext.preparation.custom import prepare_custom
from awapose_ext.tracking.picking import choose, doubt

RESTS = [[(x, 20, 255)] for x in (10, 70, 130) for _ in range(8)]


def pick(folder, count, kind="dlc", predictor=None, out="labels", **options):
    return pick_frames(plan_picking([folder / "in"], folder / out, count, kind, **options), count, predictor)


def numbers(labels):
    return [int(photo.file_name[-10:-4]) for photo in labels.photos.values()]


def test_the_frames_are_varied_and_never_picked_twice(tmp_path):
    film(tmp_path / "in/a.mp4", RESTS)
    first = numbers(pick(tmp_path, 3))
    assert [number // 8 for number in first] == [0, 1, 2]
    (tmp_path / "in/a.mp4").rename(tmp_path / "in/renamed.mp4")
    second, third = numbers(pick(tmp_path, 10)), numbers(pick(tmp_path, 50, out="other", after=[tmp_path / "labels"]))
    assert sorted(first + second + third) == list(range(24))
    assert len(list(tmp_path.glob("labels/round2/labeled-data/a/*.png"))) == 10
    with pytest.raises(InputError, match="picked already"):
        pick(tmp_path, 1, after=[tmp_path / "other"])


def test_doubt_and_jumps_draw_the_choice():
    steady, jumped = poses_in([0, 0, 30, 60]), poses_in([0, 0, 30, 60])
    jumped.keypoints[0, :5] += 20
    assert doubt(steady, poses_in([9, 9, 39, 69])) == pytest.approx(0.1)
    assert min(doubt(steady, jumped), doubt(steady.with_(scores=0.5), steady)) > 0.4
    places = [np.array([[0.0], [0.1], [5], [5.1], [9], [9.1]])]
    assert sorted(choose(places, np.array([1, 2, 1, 1, 3, 1]), np.arange(6) == 2, 2)) == [1, 4]


@pytest.mark.slow
@pytest.mark.parametrize("animals", [1, 2])
@pytest.mark.parametrize("kind", ["dlc", "slp", "coco"])
def test_prepare_takes_all_rounds_and_counts_what_nobody_corrected(tmp_path, caplog, kind, animals):
    for day in (1, 2):
        film(
            tmp_path / f"in/day{day}/cam.mp4",
            [[(12 * t, 10 * day, 255), (140 - 9 * t, 60, 200)][:animals] for t in range(10)],
        )
    rounds = [pick(tmp_path, 4, kind, StandInPredictor()) for _ in range(2)]
    for path in tmp_path.rglob("*.slp"):
        labels = sleap_io.load_slp(str(path))
        assert len(labels.suggestions) == 4 and labels[0].image.max() > 200
        for frame in labels:  # as a double click does
            frame.instances += [sleap_io.Instance.from_numpy(each.numpy(), labels.skeleton) for each in frame.instances]
        labels.save(str(path))
    labels = prepare_custom([tmp_path / "labels"], tmp_path / "out").labels
    assert (len(labels.poses), {photo.video for photo in labels.photos.values()}) == (8 * animals, {"cam", "cam_2"})
    assert labels.poses.keypoints.sum() == pytest.approx(sum(each.poses.keypoints.sum() for each in rounds))
    for i, (x, y) in zip(labels.poses.image_ids, labels.poses.keypoints[:, 7].astype(int), strict=True):
        assert read_image(labels.image_root / labels.photos[i].file_name)[y, x, 0] > 150
    assert "8 picked frames are just as the model drew them" in caplog.text


def test_a_csv_that_was_edited_comes_before_its_older_twin(tmp_path):
    film(tmp_path / "in/a.mp4", RESTS)
    pick(tmp_path, 3, predictor=StandInPredictor())
    (path,) = tmp_path.rglob("*.csv")
    path.write_text(path.read_text().replace(",11.6,", ",12.5,", 1))
    os.utime(path, (path.stat().st_mtime + 1,) * 2)
    assert prepare_custom([tmp_path / "labels"], tmp_path / "out").labels.poses.keypoints[0, 0, 0] == 12.5


def test_a_folder_of_other_files_is_left_alone(awapose, tmp_path):
    film(tmp_path / "a.mp4", RESTS)
    assert "is not empty" in awapose("pick", tmp_path / "a.mp4", "--count", 2, "--out", tmp_path, ok=False).stderr
    awapose("pick", tmp_path, "--count", 2, "--out", tmp_path / "labels", "--keypoints", "nose", "on")
    assert "- 'on'" in (tmp_path / "labels/config.yaml").read_text()
