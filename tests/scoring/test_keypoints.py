import contextlib
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from label_samples import altered, photo, result_or_refusal, save
from xtcocotools.coco import COCO
from xtcocotools.cocoeval import COCOeval

from awapose_ext.errors import InputError
from awapose_ext.formats.poses_file import read_predictions
from awapose_ext.formats.published_sigmas import published_sigmas
from awapose_ext.scoring.keypoint_files import evaluate_keypoints
from awapose_ext.scoring.pairs import greedy
from awapose_ext.skeletons import AP10K, AWA, Skeleton

NAMES, SIGMAS = list("abcde"), [0.02, 0.05, 0.08, 0.1, 0.2]


def case(seed, photos=12, categories=1, most=4):
    """With crowds, labels without points, empty photos, equal scores, duplicates and more than 20 predictions."""
    random, labels, results = np.random.default_rng(seed), [], []
    for image_id in random.permutation(photos).tolist():
        for _ in range(random.integers(image_id == 0, most + 1)):
            box = [*random.uniform(0, 60, 2), *random.uniform(20, 60, 2)]
            points, category = box[:2] + random.random((5, 2)) * box[2:], len(labels) % categories + 1
            visible = random.integers(0, 3, 5) * (random.random() > 0.1) if labels else np.full(5, 2)
            keypoints = np.column_stack([points, visible]).ravel().tolist()
            labels.append(dict(id=len(labels), image_id=image_id, category_id=category, bbox=box, keypoints=keypoints))
            labels[-1].update(area=box[2] * box[3] * random.uniform(0.3, 1), iscrowd=int(len(labels) % 11 == 0))
            for _ in range(random.choice([0, 1, 1, 1, 1, 2, 25]) if most > 1 and len(labels) > categories else 1):
                found = np.column_stack(
                    [points + random.normal(0, random.uniform(0, 6), (5, 2)), [random.random() > 0.03] * 5]
                )
                score = random.integers(1, 30) / 30
                results.append(
                    dict(image_id=image_id, category_id=category, keypoints=found.ravel().tolist(), score=score)
                )
    images = [dict(id=i, file_name=f"{i}.jpg", width=120, height=120) for i in range(photos)]
    kinds = [dict(id=n + 1, name=f"kind{n}", keypoints=NAMES) for n in range(categories)]
    return dict(images=images, annotations=labels, categories=kinds), results


def score(folder, labels, results, skeleton=None):
    found = read_predictions(save(folder / "results.json", results))
    return evaluate_keypoints(save(folder / "labels.json", labels), found, "results.json", skeleton).summary()


@given(st.integers(0, 1000), st.sampled_from([1, 3]), st.booleans())
def test_ap_and_ar_equal_xtcocotools(tmp_path, seed, categories, use_area):
    labels, results = case(seed, categories=categories)
    for label in labels["annotations"] if not use_area else ():
        del label["area"]
    ours = score(
        tmp_path, labels, results, save(tmp_path / "own.json", dict(keypoints=NAMES[::-1], sigmas=SIGMAS[::-1]))
    )
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(str(tmp_path / "labels.json"))
        theirs = COCOeval(truth, truth.loadRes(results), "keypoints", np.array(SIGMAS), use_area)
        theirs.evaluate(), theirs.accumulate(), theirs.summarize()
    found = [ours["overall"][name] for name in ("OKS-AP", "OKS-AP50", "OKS-AP75", "OKS-AR")]
    assert found == pytest.approx(theirs.stats[[0, 1, 2, 5]], abs=1e-9)
    assert ours["sigmas"]["source"] == "from own.json"


def by_hand():
    """Two cats, off by 3 and 8 pixels in a box of 100, and a dog whose only prediction is on another animal."""
    images = [dict(id=name, file_name=f"{name}.jpg") for name in "xyz"]
    kinds = [dict(id=1, name="cat", keypoints=["a", "b"]), dict(id=2, name="dog", keypoints=["a", "b"])]
    labels = [
        dict(image_id=name, category_id=kind, bbox=[0, 0, 100, 50], keypoints=[10, 10, 2, 50, 20, seen])
        for name, kind, seen in (("x", 1, 2), ("y", 1, 0), ("z", 2, 1))
    ]
    results = [
        dict(image_id="x", keypoints=[13, 10, 1, 50, 28, 1], score=1),
        dict(image_id="y", keypoints=[10, 14, 1, 0, 0, 1], score=1),
        dict(image_id="z", keypoints=[210, 10, 1, 250, 20, 1], bbox=[200, 0, 100, 50], score=1),
    ]
    return dict(images=images, annotations=labels, categories=kinds), results


def test_a_missed_animal_is_wrong_and_has_no_distance(tmp_path):
    scores = score(tmp_path, *by_hand())
    expected = {"PCK@0.05": 2 / 5, "PCK@0.1": 3 / 5, "pixel-error": 5, "RMSE": (89 / 3) ** 0.5, "points": 5}
    assert {name: scores["overall"][name] for name in expected} == pytest.approx(expected)
    assert (scores["matching"]["without_prediction"], scores["matching"]["unused_predictions"]) == (1, 1)
    assert [scores["keypoints"][name]["pixel-error"] for name in "ab"] == [3.5, 8]
    assert [scores["species"][name]["PCK@0.1"] for name in ("cat", "dog")] == [1, 0]
    assert scores["intervals"]["species"]["dog"]["RMSE"] is None


@pytest.mark.slow
@pytest.mark.parametrize("photos", [40, 1500])
def test_intervals_are_as_wide_as_the_spread_between_data_sets(tmp_path, photos):
    runs = [score(tmp_path, *case(seed, photos if seed == 0 else 40, most=1)) for seed in range(25)]
    for name in ("OKS-AP", "OKS-AR", "PCK@0.05", "pixel-error"):
        low, high = runs[0]["intervals"]["overall"][name]
        deviation = np.std([run["overall"][name] for run in runs[1:]]) * (40 / photos) ** 0.5
        assert low < runs[0]["overall"][name] < high
        assert (high - low) / 3.92 == pytest.approx(deviation, rel=0.4)


def test_published_sigmas_go_by_name():
    spelt_out = ["root_of_tail", "left_eye", "right_eye", "nose", "neck"]
    spelt_out += [
        f"{side}_{part}"
        for side in ("left", "right")
        for part in ("shoulder", "elbow", "front_paw", "hip", "knee", "back_paw")
    ]
    name, sigmas = published_sigmas(Skeleton("any", tuple(spelt_out)))
    assert (name, sigmas[:5], sigmas[8]) == ("ap10k", (0.035, 0.025, 0.025, 0.026, 0.035), 0.107)
    assert published_sigmas(AP10K)[1] == AP10K.sigmas
    assert published_sigmas(AWA) == ("", ())


@pytest.mark.slow
def test_the_command_names_its_sigmas_and_draws_the_worst(awapose, tmp_path):
    labels, results = by_hand()
    labels["categories"][1]["name"] = "<b>dog"
    for name in "xyz":
        photo(tmp_path / f"images/{name}.jpg")
    files = (
        "--labels",
        save(tmp_path / "labels.json", labels),
        "--predictions",
        save(tmp_path / "results.json", results),
    )
    text = awapose("evaluate", "keypoints", *files, "--report", tmp_path / "page.html").stdout
    assert text.count("OKS sigmas: a default") == 3
    page = (tmp_path / "page.html").read_text()
    assert (page.count("data:image/jpeg"), "z.jpg: missed" in page, "<b>dog" in page) == (3, True, False)
    assert json.loads(awapose("evaluate", "keypoints", *files, "--json").stdout)["overall"]["pixel-error"] == 5


def test_no_predictions_score_nothing(tmp_path):
    overall = score(tmp_path, by_hand()[0], [])["overall"]
    assert (overall["OKS-AP"], overall["PCK@0.1"], np.isnan(overall["RMSE"])) == (0, 0, True)
    with pytest.raises(InputError, match="were they made for other labels"):
        score(tmp_path, by_hand()[0], [dict(image_id=9, keypoints=[0] * 6)])


@given(altered(list(by_hand())))
def test_any_files_give_scores_or_a_refusal(tmp_path, content):
    if isinstance(content, list) and len(content) == 2:
        result_or_refusal(score, tmp_path, *content)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=25))
def test_greedy_equals_taking_pairs_in_turn(pairs):
    taken = []
    for place, (a, b) in enumerate(pairs):
        if all(a != pairs[other][0] and b != pairs[other][1] for other in taken):
            taken.append(place)
    assert greedy(*np.array(pairs, int).reshape(-1, 2).T).tolist() == taken
