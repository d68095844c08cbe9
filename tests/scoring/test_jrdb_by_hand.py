"""JRDB-Pose scores of cases that are small enough to work out on paper, from docs/scores.md."""

import numpy as np
import pytest
from jrdb_cases import SHAPE, person, record, score_case, simple_case

from awapose_ext.skeletons import JRDB


def scores(folder, labels, predictions, frames=(1,)):
    return score_case(folder, simple_case(labels, predictions, frames))["overall"]


def assert_scores(found, **expected):
    assert {key: found[key.replace("_", "-")] for key in expected} == pytest.approx(expected, abs=1e-9)


def test_one_of_two_people_is_missed(tmp_path):
    found = scores(tmp_path, [person(500), person(1500, track_id=1)], [person(500)])
    # One pose left over among two. One match: IDF1 is 2 / (2 + 1). COCO samples 101 recalls, and 51 are reached.
    assert_scores(found, OSPA=1 / 2, MOTA=1 / 2, IDF1=2 / 3, OSPA2=1 / 2, OKS_AP=51 / 101, AP=50)


def test_a_confident_false_pose_beside_a_perfect_one(tmp_path):
    found = scores(tmp_path, [person(500)], [person(2500, track_id=1, score=0.95), person(500)])
    assert_scores(found, OSPA=1 / 2, MOTA=0, IDF1=2 / 3, OSPA2=1 / 2, OKS_AP=1 / 2)


def test_an_identity_that_switches_after_three_of_four_frames(tmp_path):
    frames = (1, 2, 3, 4)
    found = scores(tmp_path, [person(500, i) for i in frames], [person(500, i, int(i == 4)) for i in frames], frames)
    # The better track is absent from one frame of four, and the other is left over: OSPA2 is (1/4 + 1) / 2.
    assert_scores(found, OSPA=0, AP=100, MOTA=3 / 4, IDF1=3 / 4, OSPA2=5 / 8)


def test_every_joint_at_a_similarity_of_0_62(tmp_path):
    # exp(-d^2 / (8 A sigma^2)) = 0.62, where A = 40 x 100.
    distances = np.array(JRDB.sigmas) * np.sqrt(-8 * 4000 * np.log(0.62))
    moved = record(SHAPE + np.column_stack([np.full(17, 500), distances]), bbox=[480, 100, 40, 100], score=0.9)
    # It passes three of COCO's ten thresholds: 0.5, 0.55 and 0.6.
    assert_scores(scores(tmp_path, [person(500)], [moved]), OSPA=0.38, AP=100, MOTA=1, OSPA2=0.38, OKS_AP=0.3)


def test_an_invisible_joint_that_is_wrong_costs_only_in_ap_and_tracking(tmp_path):
    wrong = person(500)
    wrong["keypoints"][1] += 250
    found = scores(tmp_path, [person(500, flags=[0] + [2] * 16)], [wrong])
    expected = dict(OSPA=0, OKS_AP=1, AP=100 * 16 / 17, OSPA2=1 / 17)
    assert {key: found[key.replace("_", "-")] for key in expected} == pytest.approx(expected, abs=1e-6)
