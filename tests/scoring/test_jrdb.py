import json

import jrdb_reference as reference
import numpy as np
import pytest
from jrdb_cases import label_file, person, random_case, score_case, simple_case, write_case
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from awapose_ext.errors import InputError
from awapose_ext.formats import jrdb_layout as layout
from awapose_ext.formats.jrdb_submission import Submission
from awapose_ext.poses import Poses
from awapose_ext.scoring import comparison
from awapose_ext.scoring.jrdb import score_jrdb
from awapose_ext.scoring.threshold import ospa_curve

PERFECT = {"OSPA": 0, "AP": 100, "OKS-AP": 1, "OKS-AP50": 1, "MOTA": 1, "IDF1": 1, "OSPA2": 0}
OFFICIAL_CASES = "empty_frames false_positives id_switches invisible_joints jitter_score_ties misses perfect seam"


def assert_scores(found, expected):
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("name", [*OFFICIAL_CASES.split(), "unlabelled_boxes"])
def test_equals_the_official_evaluator(shared_data, name):
    root = shared_data / "jrdb/scoring" / name
    official = json.loads((root / "expected.json").read_text())
    result = score_jrdb(root, Submission(root / "predictions"))

    def expected(pick):
        tracks = pick(official["tracking"])
        scores = {"OSPA": pick(official["ospa"]), "AP": pick(official["ap_stable_order"])}
        return scores | {"MOTA": tracks["MOTA"], "IDF1": tracks["IDF1"], "OSPA2": tracks["OSPA"]}

    assert_scores(result["overall"], expected(lambda block: block["overall"]))
    assert result["sequences"].keys() == official["ospa"]["per_sequence"].keys()
    for stem, scores in result["sequences"].items():
        assert_scores(scores, expected(lambda block, stem=stem: block["per_sequence"][stem]))


def test_real_labels_score_perfectly_against_themselves(shared_data):
    root = shared_data / "jrdb"
    result = score_jrdb(root, Submission(root / "labels/labels_2d_pose_stitched_coco"))
    assert_scores(result["overall"], PERFECT)
    assert (result["counts"]["frames"], result["counts"]["labels"]) == (457, 1741)
    assert result["breakdown"]["seam"]["seam"]["labels"] == 64


@pytest.mark.parametrize("seed", range(90))
def test_equals_a_literal_reading_of_the_rules(tmp_path, monkeypatch, seed):
    if seed % 2:
        monkeypatch.setattr(comparison, "_BLOCK", 40)
    case = random_case(seed)
    result = score_case(tmp_path, case)
    assert_scores(result["overall"], reference.scores(case))
    for stem, files in case.items():
        assert_scores(result["sequences"][stem], reference.scores({stem: files}))

    tables = result["breakdown"]
    parts = tables["OSPA"]
    assert parts["localisation"] + parts["cardinality"] == pytest.approx(result["overall"]["OSPA"])
    for key in ("joints", "visibility", "height", "seam"):
        missed = parts["too few"] if key in ("height", "seam") else 0
        assert sum(row["OSPA"] for row in tables[key].values()) == pytest.approx(parts["localisation"] + missed)


def test_a_duplicate_prediction_is_resolved_as_the_rules_say(tmp_path):
    boxes = {"labels": {f"00000{i}.jpg": [{"label_id": "pedestrian:7", "box": [480, 100, 40, 100]}] for i in range(3)}}
    twins = [person(x, frame, x + (frame + i) % 2) for frame in (1, 2, 3) for x in (99, 500) for i in (0, 1)]
    case = simple_case([person(99, frame) for frame in (1, 2, 3)], twins, (1, 2, 3), boxes)
    scores = score_case(tmp_path, case)["overall"]
    assert_scores(scores, reference.scores(case))
    assert scores["MOTA"] == -1  # in each frame one match, no switch, one twin excused and two not


def coco_scores(case):
    images, labels, results = [], [], []
    for n, (stem, (file, predictions, _)) in enumerate(case.items()):
        width, listed = layout.View.from_stem(stem).width, [image["id"] for image in file["images"]]
        images += [{"id": 100 * n + i} for i in listed]
        for label in file["annotations"]:
            extra = {"bbox": reference.tight_box(label, width), "area": reference.label_area(label, width)}
            extra |= {"num_keypoints": np.count_nonzero(label["keypoints"][2::3]), "iscrowd": label["is_crowd"]}
            labels.append(label | extra | {"id": len(labels) + 1, "image_id": 100 * n + label["image_id"]})
        results += [
            p | {"image_id": 100 * n + p["image_id"]} for p in predictions["annotations"] if p["image_id"] in listed
        ]
    for annotation in (*labels, *results):
        annotation["category_id"] = 1
    truth = COCO()
    truth.dataset = {"info": {}, "images": images, "annotations": labels, "categories": [{"id": 1}]}
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes(results), "keypoints")
    evaluation.params.kpt_oks_sigmas = np.array(reference.SIGMAS)
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return {"OKS-AP": evaluation.stats[0], "OKS-AP50": evaluation.stats[1]}


@pytest.mark.parametrize("seed", range(30))
def test_oks_ap_equals_pycocotools(tmp_path, seed):
    case = random_case(seed, seam=False)
    for labels, _, _ in case.values():
        for i, label in enumerate(labels["annotations"]):
            label["is_crowd"] = int(i % 9 == 8)
    assert_scores(score_case(tmp_path, case)["overall"], coco_scores(case))


@pytest.mark.parametrize("seed", [1, 2, 4, 5, 7, 8])
def test_oks_ap_is_the_same_wherever_the_seam_is(tmp_path, seed):
    case = random_case(seed, seam=False)
    expected = score_case(tmp_path, case)["overall"]
    for labels, predictions, _ in case.values():
        for pose in labels["annotations"] + predictions["annotations"]:
            pose["keypoints"][0::3] = [(x + 1880) % 3760 for x in pose["keypoints"][0::3]]
    assert_scores(score_case(tmp_path, case)["overall"], {key: expected[key] for key in ("OKS-AP", "OKS-AP50")})


def test_oks_ap_has_no_cap_on_a_frame(tmp_path):
    crowd = [person(100 * i + 50, track_id=i) for i in range(30)]
    assert_scores(score_case(tmp_path, simple_case(crowd, crowd))["overall"], PERFECT)


def test_breakdown_points_at_the_cause(tmp_path):
    labels = [person(0, track_id=0), person(500, track_id=1), person(900, track_id=2)]
    bad_head = person(500, track_id=1)
    bad_head["keypoints"][1] += 300
    tables = score_case(tmp_path, simple_case(labels, [bad_head, labels[2]]))["breakdown"]
    assert tables["OSPA"] == pytest.approx(
        {"localisation": 1 / 51, "cardinality": 1 / 3, "too few": 1 / 3, "too many": 0}
    )
    assert_scores(tables["joints"]["head"], {"joints": 2, "error": 0.5, "OSPA": 1 / 51})
    assert_scores(tables["joints"]["left foot"], {"error": 0, "OSPA": 0})
    assert_scores(tables["seam"]["seam"], {"labels": 1, "recall": 0, "OSPA": 1 / 3})
    assert_scores(tables["seam"]["elsewhere"], {"labels": 2, "recall": 1})
    assert tables["height"]["64 to 128 px"]["labels"] == 3
    assert tables["height"]["under 64 px"]["recall"] is None
    assert tables["visibility"]["visible"]["joints"] == 34


def test_a_label_with_no_visible_joint_counts_all_joints(tmp_path):
    result = score_case(tmp_path, simple_case([person(99, flags=0)], [person(99)]))
    assert_scores(result["overall"], {"OSPA": 0, "AP": 100})
    assert result["counts"]["labels_without_visible_joints"] == 1


@pytest.mark.parametrize(("image_ids", "ospa"), [((1, 2), 0.5), ((), 0)])
def test_a_sequence_with_no_labels(tmp_path, image_ids, ospa):
    result = score_case(tmp_path, simple_case([], [person(99)], image_ids))
    assert result["overall"] == dict.fromkeys(PERFECT, 0) | {"OSPA": ospa}
    assert "No labelled pose" in result["notes"][-1]


def test_predictions_on_unlabelled_frames_are_left_out_and_counted(tmp_path):
    result = score_case(tmp_path, simple_case([person(99)], [person(99), person(99, 2), person(99, 0)]))
    assert_scores(result["overall"], PERFECT)
    assert result["counts"]["predictions_left_out"] == 2
    assert [note.split(",")[0] for note in result["notes"]] == ["No box file", "Predictions left out"]


def test_a_prediction_without_bbox_is_excused_by_its_joints(tmp_path):
    boxes = {"labels": {"000000.jpg": [{"label_id": "pedestrian:7", "box": [480, 100, 40, 100]}]}}
    case = simple_case([person(99)], [person(99), person(500, track_id=1, bbox=None, score=None)], boxes=boxes)
    assert_scores(score_case(tmp_path, case)["overall"], {"AP": 100, "MOTA": 1, "OSPA": 0.5})


@pytest.mark.parametrize(
    ("labels", "predictions", "note"),
    [
        ([0, 1], [None, None], None),
        ([0, 1], [0, None], "in the predictions for a, annotations[1] has no track_id"),
        ([0, 0], [0, 1], "in the labels for a, annotations[1] repeats track_id 0"),
    ],
)
def test_tracking_needs_track_ids(tmp_path, labels, predictions, note):
    files = ([person(500 * i + 99, track_id=t) for i, t in enumerate(ids)] for ids in (labels, predictions))
    result = score_case(tmp_path, simple_case(*files, boxes={"labels": {}}))
    assert list(result["overall"]) == list(result["sequences"]["a"]) == ["OSPA", "AP", "OKS-AP", "OKS-AP50"]
    assert note in result["notes"][0] if note else not result["notes"]


def test_scoring_some_frames_in_memory(tmp_path):
    write_case(tmp_path, simple_case([person(99, i) for i in (1, 2, 3)], [person(99, 1), person(9, 2)], (1, 2, 3)))
    poses = Submission(tmp_path / "predictions")["a"]
    result = score_jrdb(tmp_path, {"a": poses}, frames={"a": [1, 3]}, tracking=False, breakdown=False)
    assert result["overall"] == pytest.approx({"OSPA": 0.5, "AP": 50, "OKS-AP": 51 / 101, "OKS-AP50": 51 / 101})
    assert "breakdown" not in result
    assert result["counts"]["predictions_left_out"] == 0
    assert score_jrdb(tmp_path, {"a": Poses.empty(17)})["overall"]["OSPA"] == 1
    for bad, cause in ((poses.with_(keypoints=poses.keypoints * np.nan), "NaN"), (Poses.empty(39), "39 keypoints")):
        with pytest.raises(InputError, match=cause):
            score_jrdb(tmp_path, {"a": bad})


def test_a_camera_is_left_out_only_if_it_is_never_predicted(tmp_path):
    stems = ["a_image0", "a_image2", "b_image0", "b_image2"]
    folder = write_case(tmp_path, {stem: (label_file([person(99)], stem=stem), [person(99)], None) for stem in stems})
    (folder / "a_image2.json").unlink()
    with pytest.raises(InputError, match=r"lacks a_image2\.json"):
        score_jrdb(tmp_path, Submission(folder))
    (folder / "b_image2.json").unlink()
    result = score_jrdb(tmp_path, Submission(folder))
    assert list(result["sequences"]) == ["a_image0", "b_image0"]
    assert "Not scored: camera 2" in result["notes"][0]


def test_too_many_pairs_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(comparison, "MAX_PAIRS", 3)
    people = [person(99), person(500, track_id=1)]
    with pytest.raises(InputError, match="has 4 pairs"):
        score_case(tmp_path, simple_case(people, people))


@pytest.mark.parametrize("seed", range(6))
def test_the_curve_equals_scoring_at_each_threshold(tmp_path, seed):
    files = Submission(write_case(tmp_path, random_case(seed)))
    curve = ospa_curve(tmp_path, files, thresholds=[0.5, 0, 0.3, 0.35, 0.9, 1])
    for threshold, value in zip(curve.thresholds, curve.ospa, strict=True):
        kept = {stem: poses[poses.pose_scores >= threshold] for stem, poses in files.items()}
        assert value == pytest.approx(score_jrdb(tmp_path, kept, tracking=False)["overall"]["OSPA"], abs=1e-12)


def test_the_best_threshold_lies_midway_between_wrong_and_right(tmp_path):
    case = simple_case([person(99)], [person(900, track_id=1, score=0.2), person(99, score=0.79)])
    curve = ospa_curve(tmp_path, Submission(write_case(tmp_path, case)))
    assert (curve.best, curve.ospa[0], curve.ospa[50], curve.ospa[-1]) == (0.5, 0.5, 0, 1)
