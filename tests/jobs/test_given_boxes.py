import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from label_samples import altered, coco, export, photo, result_or_refusal, save
from stand_in_predictor import StandInPredictor, scene

from awapose_ext.errors import InputError
from awapose_ext.formats.images import orient, orient_boxes
from awapose_ext.formats.video import writing_video
from awapose_ext.jobs.inputs import plan_outputs
from awapose_ext.jobs.predict import predict_files


def predict(folder, boxes):
    report = predict_files(
        StandInPredictor(), plan_outputs([folder / "in"], folder / "out", boxes=boxes, overwrite=True)
    )
    found = [json.loads(file.path.read_text())["annotations"] for file in report.written]
    return [(each["image_id"], each["bbox"]) for annotations in found for each in annotations], report.failures


@pytest.mark.slow
def test_the_command_poses_each_labelled_box_and_evaluate_takes_the_result(awapose, tmp_path):
    lab = Path(__file__).parents[1] / "fixtures/project-0.1.0"
    labels = lab / "photos/labels.json"
    awapose("predict", lab / "photos", "--pose", lab / "cats/run/epoch_80.pth", "--boxes", labels, "--out", tmp_path)
    found, wanted = (json.loads(path.read_text())["annotations"] for path in (tmp_path / "poses.json", labels))
    assert [each["bbox"] for each in found] == [each["bbox"] for each in wanted]
    scores = awapose("evaluate", "awa", "--labels", labels, "--predictions", tmp_path / "poses.json", "--json").stdout
    assert json.loads(scores)["overall"]["PCKB-eq1@0.05"] == 1


def test_photos_are_matched_by_name_and_the_rest_are_counted(tmp_path, caplog):
    for name in ("a/x.jpg", "b/x.jpg", "b/unlisted.jpg"):
        photo(tmp_path / "in" / name)
    content = coco(["b\\x.jpg", "in/a/x.jpg", "absent.jpg"])
    content["annotations"] += [dict(image_id=0, bbox=[1, 2, 3, 4]), dict(image_id=0, bbox=[1, 1, 9, 9], iscrowd=1)]
    assert predict(tmp_path, save(tmp_path / "b.json", content))[0] == [
        *((1, [10, 10, 40, 30]), (3, [10, 10, 40, 30]), (3, [1, 2, 3, 4]))
    ]
    assert "does not list 1 inputs" in caplog.text and "left out 1 annotations" in caplog.text


def test_a_videos_own_result_gives_its_boxes(tmp_path):
    with writing_video(tmp_path / "in/a#1.mp4", 160, 96, 25) as add:
        for subjects in ([(10, 20, 255)], [], [(14, 20, 255), (90, 40, 255)]):
            add(scene(*subjects))
    detected = predict(tmp_path, None)
    assert (
        len(detected[0]) == 3 and predict(tmp_path, (tmp_path / "out/a#1.json").rename(tmp_path / "b.json")) == detected
    )


@pytest.mark.parametrize(("size", "box"), [((100, 80), [40, 10, 30, 40]), ((80, 100), [10, 10, 40, 30])])
def test_boxes_on_a_rotated_photo_follow_its_recorded_size(tmp_path, size, box):
    photo(tmp_path / "in/a.jpg", orientation=6)
    assert predict(tmp_path, save(tmp_path / "b.json", coco(["a.jpg"], size=size))) == ([(1, box)], [])


@pytest.mark.parametrize(("orientation", "size", "message"), [(3, (100, 80), "EXIF"), (None, (200, 160), "200 x 160")])
def test_a_photo_that_its_boxes_may_not_fit_gets_no_poses(tmp_path, orientation, size, message):
    photo(tmp_path / "in/a.jpg", orientation=orientation)
    found, (failure,) = predict(tmp_path, save(tmp_path / "b.json", coco(["a.jpg"], size=size)))
    assert not found and message in failure


@given(st.integers(1, 8), st.integers(0, 4), st.integers(0, 2))
def test_boxes_turn_as_pixels_do(orientation, x, y):
    image = np.zeros((5, 8))
    image[y : y + 2, x : x + 3] = 1
    rows, columns = orient(image, orientation).nonzero()
    expected = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1, 0.5]
    assert orient_boxes(np.array([[x, y, x + 3, y + 2, 0.5]]), (8, 5), orientation).tolist() == [expected]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([dict(image_id=1, bbox=[1, 1, 5, 5], score=1)], "has no `images`"),
        (coco(["other.jpg"]), "lists none of the inputs"),
        (coco(["p0.jpg", "p0.jpg"]), "lists p0.jpg twice"),
        (dict(coco(["p0.jpg"]), annotations=[dict(image_id=0, bbox=[0.1, 0.1, 0.5, 0.5])]), "not fractions"),
        (dict(coco(["p0.jpg"]), annotations=[dict(image_id=0)]), "none of its annotations"),
    ],
)
def test_refusals(tmp_path, content, message):
    export(tmp_path / "in/labels.json")
    with pytest.raises(InputError, match=rf"b\.json: .*{message}"):
        predict(tmp_path, save(tmp_path / "b.json", content))


@given(altered(coco(["p0.jpg", "p1.jpg"])))
def test_any_file_gives_a_result_or_a_refusal(tmp_path, content):
    export(tmp_path / "in/labels.json", 2)
    result_or_refusal(predict, tmp_path, save(tmp_path / "b.json", content))
