import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from label_samples import NAMES, altered, coco, result_or_refusal, save

from awapose_ext.errors import InputError
from awapose_ext.poses import Poses
from awapose_ext.scoring.pckb import AUTHORS, EQUATION, mean_pose, overall, point_errors, summarise
from awapose_ext.scoring.pckb_files import evaluate_files
from awapose_ext.skeletons import Skeleton


def test_the_command_reproduces_the_reference(awapose, shared_data):
    folder = shared_data / "awa/pckb"
    command = ("evaluate", "awa", "--labels", folder / "labels.json", "--predictions", folder / "predictions.json")
    result = json.loads(awapose(*command, "--json").stdout)
    expected = json.loads((folder / "expected.json").read_text())["overall"]
    assert result["overall"] == pytest.approx(expected, abs=1e-9, rel=0)
    assert len(result["keypoints"]) == len(result["species_by_keypoint"]["zebra"]) == 39
    assert result["matching"]["without_prediction"] == 5
    assert awapose(*command).stdout.split()[-7:] == ["overall", *(f"{value:.3f}" for value in expected.values())]


def test_both_readings_worked_by_hand():
    # A 400 x 300 box: diagonal 500, zoom 0.768, so a cell is 5.208 px, and SF 0.001 allows 2.76 cells in x, 3.69 in y.
    labels = Poses.of(np.full((1, 4, 2), [200, 150]), 2, boxes=[0, 0, 400, 300])
    errors = point_errors(labels, labels.keypoints + np.array([[2, 0], [15.6, 0], [0, 15.6], [np.nan, 0]]))
    assert errors.per_keypoint(AUTHORS, 0.001).tolist() == [1, 0, 1, 0]
    assert errors.per_keypoint(AUTHORS, 0.0001).tolist() == [1, 0, 0, 0]
    assert errors.errors[EQUATION][0] == pytest.approx([0.004, 0.0312, 0.0312, np.inf])
    assert errors.per_animal(EQUATION, 0.05).tolist() == [0.75]


def test_the_authors_average_keypoints_and_the_equation_pools_points():
    labels = Poses.of(np.zeros((3, 3, 2)), [[2, 2, 0], [1, 0, 0], [2, 0, 0]], boxes=[0, 0, 40, 30])
    errors = point_errors(labels, labels.keypoints + np.array([[0], [20], [0]]))
    tables = summarise(errors, Skeleton("s", ("a", "b", "c")), ["fox", "ox", "ox"])
    assert (tables["overall"]["PCKB@0.001"], tables["overall"]["PCKB-eq1@0.05"]) == (0.5, 0.75)
    assert (tables["species"]["ox"]["PCKB@0.001"], tables["species"]["ox"]["points"]) == (1, 2)
    assert tables["species_by_keypoint"]["fox"]["b"]["PCKB@0.001"] == 0
    assert np.isnan(tables["keypoints"]["c"]["PCKB@0.001"])


@given(st.integers(0, 999), st.sampled_from([0.25, 8]))
def test_scores_do_not_depend_on_the_photos_scale(seed, scale):
    rng = np.random.default_rng(seed)
    labels = Poses.of(rng.uniform(0, 300, (6, 5, 2)), 2, boxes=np.sort(rng.uniform(0, 300, (6, 4))))
    predicted = labels.keypoints + rng.normal(0, 3, (6, 5, 2))
    scaled = labels.with_(keypoints=labels.keypoints * scale, boxes=labels.boxes * scale)
    assert overall(point_errors(scaled, predicted * scale)) == overall(point_errors(labels, predicted))


def test_the_mean_pose_follows_the_box_and_ignores_unlabelled_points():
    training = Poses.of(
        [[[0, 0], [5, 5]], [[50, 0], [0, 0]]], [[2, 2], [2, 0]], boxes=[[0, 0, 10, 10], [0, 0, 100, 50]]
    )
    assert mean_pose(training, np.array([[100, 100, 300, 140]])).tolist() == [[[150, 100], [200, 120]]]


@pytest.fixture
def score(tmp_path):
    def run(labels, predictions):
        evaluation = evaluate_files(save(tmp_path / "labels.json", labels), save(tmp_path / "poses.json", predictions))
        return evaluation.errors.overall(EQUATION, 0.01), {k: n for k, n in evaluation.matching.items() if n}

    return run


def shifted(annotation, dx, **changes):
    keypoints = [value + dx * (n % 3 == 0) for n, value in enumerate(annotation["keypoints"])]
    return annotation | dict(keypoints=keypoints, bbox=[annotation["bbox"][0] + dx, *annotation["bbox"][1:]]) | changes


def two_animals():
    labels = coco(["a.jpg"])
    labels["annotations"].append(shifted(labels["annotations"][0], 45, id=1))
    return labels


@pytest.mark.parametrize("prefix", ["fox/", "/data/JPEGImages/fox/", "C:\\photos\\fox\\", ""])
def test_photos_are_matched_by_name_whatever_their_ids(score, prefix):
    predictions = coco([f"{prefix}a.jpg", f"{prefix}b.jpg"])
    for entry in predictions["images"] + predictions["annotations"]:
        entry["id"] = entry["image_id"] = 1 - entry["id"]
    assert score(coco(["fox/a.jpg", "fox/b.jpg"]), predictions) == (1, dict(by_photo=2))


@pytest.mark.parametrize(
    ("labelled", "predicted", "message"),
    [
        (["v1/a.jpg", "v2/a.jpg"], ["a.jpg"], "could be the labels' v1/a.jpg or v2/a.jpg"),
        (["a.jpg"], ["v1/a.jpg", "v2/a.jpg"], "each of v1/a.jpg, v2/a.jpg"),
        (["v1/a.jpg"], ["v2/a.jpg"], "no prediction has the file name"),
    ],
)
def test_doubtful_names_are_refused(score, labelled, predicted, message):
    with pytest.raises(InputError, match=f"poses.json: .*{message}"):
        score(coco(labelled), coco(predicted))


def test_ids_decide_between_animals_unless_they_are_only_a_numbering(score):
    swapped = two_animals()
    swapped["annotations"][0]["id"], swapped["annotations"][1]["id"] = 1, 0
    assert score(two_animals(), swapped["annotations"]) == (0, dict(by_id=2))
    numbered = swapped | dict(info=dict(format_version=1, source="predictions", label_ids=False))
    assert score(two_animals(), numbered) == (1, dict(by_overlap=2))
    swapped["annotations"][1]["id"] = 2
    assert score(two_animals(), swapped["annotations"]) == (1, dict(by_overlap=2))


def test_a_bare_result_list_is_matched_by_its_keypoints_extent(score):
    results = [dict(image_id=0, keypoints=[*a["keypoints"][:-2], 16, 1]) for a in two_animals()["annotations"][::-1]]
    assert score(two_animals(), results) == (pytest.approx(2 / 3), dict(by_overlap=2))


def test_of_several_detections_the_best_overlap_counts_and_then_the_best_score(score):
    labels = coco(["a.jpg"])
    right, wrong = labels["annotations"][0] | dict(score=0.5), shifted(labels["annotations"][0], 20, score=0.9)
    assert score(labels, [wrong, right]) == (1, dict(by_overlap=1, unused_predictions=1))
    assert score(labels, [right | dict(bbox=None), wrong | dict(bbox=None)])[0] == 0


def test_no_predictions_score_zero(score):
    assert score(coco(["a.jpg"]), []) == (0, dict(without_prediction=1))


def test_keypoints_are_matched_by_name(score):
    predictions = coco(["a.jpg"], NAMES[::-1])
    predictions["annotations"][0]["keypoints"][::3] = [30, 25, 20]
    assert score(coco(["a.jpg"]), predictions)[0] == 1
    with pytest.raises(InputError, match="lacks the labels' keypoints 'right_ear'"):
        score(coco(["a.jpg"]), coco(["a.jpg"], [*NAMES[:2], "tail"]))
    with pytest.raises(InputError, match="has 2 keypoints in each pose, and the labels have 3"):
        score(coco(["a.jpg"]), coco(["a.jpg"], NAMES[:2])["annotations"])


def test_another_photo_size_is_reported(score, caplog):
    score(coco(["a.jpg"]), coco(["a.jpg"], size=(80, 100)))
    assert "1 photos have another size" in caplog.text


def test_labels_need_boxes(score):
    labels = coco(["a.jpg"])
    del labels["annotations"][0]["bbox"]
    with pytest.raises(InputError, match=r"labels\.json: .*prepare custom"):
        score(labels, [])


@given(st.tuples(altered(two_animals()), st.just(two_animals())).flatmap(st.permutations))
def test_any_files_give_a_score_or_a_refusal(score, contents):
    result_or_refusal(score, *contents)


def test_preparing_and_evaluating_import_no_torch():
    code = "import sys, awapose_ext.cli.prepare, awapose_ext.cli.evaluate_awa; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
