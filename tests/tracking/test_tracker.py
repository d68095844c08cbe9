import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from stand_in_predictor import poses_in

from awapose_ext.geometry import boxes, cylinder
from awapose_ext.poses import Poses
from awapose_ext.skeletons import JRDB
from awapose_ext.tracking.tracker import Tracker


def follow(frames, width=None, size=(20, 60)):
    """The ids of subjects at the x positions that each frame lists."""
    tracker = Tracker(JRDB, 15, width)
    found = (poses_in([(x, 100, x + size[0], 100 + size[1]) for x in frame], width=width) for frame in frames)
    return [tracker.update(poses).track_ids.tolist() for poses in found]


def test_ids_follow_subjects_and_not_their_order():
    assert follow([[0, 100], [102, 2], [4, 300, 104]]) == [[0, 1], [1, 0], [0, 2, 1]]


def test_subjects_keep_their_ids_when_they_cross_and_one_is_hidden():
    frames = [[5 * t] + [200 - 5 * t] * (abs(t - 20) > 3) for t in range(40)]
    assert follow(frames) == [[0, 1][: len(frame)] for frame in frames]


@pytest.mark.parametrize(("hidden", "expected"), [(15, 0), (40, 1)])
def test_only_short_occlusions_keep_the_id(hidden, expected):
    frames = [[8 * t] * (not 10 <= t < 10 + hidden) for t in range(11 + hidden)]
    assert follow(frames)[-1] == [expected]


def test_small_fast_subjects_whose_boxes_never_overlap():
    assert follow([[14 * t, 60 + 14 * t] for t in range(20)], size=(8, 24)) == [[0, 1]] * 20


@pytest.mark.parametrize("step", [7, -7])
def test_across_the_seam(step):
    frames = [[(step * (t - 10)) % 500] * (t not in (9, 10, 11)) for t in range(20)]
    assert follow(frames, 500)[-1] == [0]
    assert follow(frames, None)[-1] == [1]


def test_a_subject_of_another_size_is_another_subject():
    tracker = Tracker(JRDB, 15)
    tracker.update(poses_in([0, 0, 100, 300]))
    assert tracker.update(poses_in([40, 120, 60, 180])).track_ids.tolist() == [1]


@given(
    st.lists(st.lists(st.integers(0, 499), max_size=5), max_size=10), st.sampled_from([None, 500]), st.integers(0, 40)
)
def test_ids_are_distinct_in_a_frame_and_counted_from_0(frames, width, side):
    ids = follow(frames, width, (side, side))
    assert [len(set(frame)) for frame in ids] == [len(frame) for frame in frames]
    used = {track for frame in ids for track in frame}
    assert used == set(range(len(used)))


def test_real_people_with_jitter_and_a_fifth_of_them_missed(shared_data):
    labels = json.loads(next(shared_data.glob("jrdb/labels/**/*.json")).read_text())["annotations"]
    rng, tracker, pairs = np.random.default_rng(0), Tracker(JRDB, 15, 3760), []
    for frame in range(1, 458):
        seen = [label for label in labels if label["image_id"] == frame and rng.random() > 0.2]
        points = np.reshape([label["keypoints"] for label in seen], (-1, 17, 3))[..., :2].astype(float)
        around = boxes.grow(cylinder.pose_boxes(points, 3760), 0.1)
        jitter = 0.05 * np.sqrt(boxes.areas(around))[:, None]
        poses = Poses.of(rng.normal(points, jitter[..., None]), boxes=rng.normal(around, jitter))
        pairs += zip([label["track_id"] for label in seen], tracker.update(poses).track_ids, strict=True)
    counts = np.zeros(np.max(pairs, axis=0) + 1)
    np.add.at(counts, tuple(np.transpose(pairs)), 1)
    assert counts[linear_sum_assignment(-counts)].sum() / len(pairs) > 0.95
