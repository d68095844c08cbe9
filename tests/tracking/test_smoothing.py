import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from awapose_ext.geometry import boxes, cylinder
from awapose_ext.geometry.oks import squared_distances
from awapose_ext.poses import FILLED, NO_ID, Poses
from awapose_ext.skeletons import JRDB, Skeleton
from awapose_ext.tracking.smoothing import smooth_tracks

MOUSE = Skeleton("mouse", ("nose", "left", "right"), (("left", "right"),))


def walk(ticks, width=None):
    points = np.array([[60, 50], [0, 70], [0, 30]]) + np.outer(ticks, [4, 1])[:, None]
    return Poses.of(cylinder.wrap_points(points, width), 0.9, image_ids=np.arange(len(ticks)), track_ids=0, ids=ticks)


def smooth(poses, ticks, skeleton=MOUSE, width=None, rate=30):
    parts = smooth_tracks(poses, np.arange(len(ticks)), np.array(ticks) / rate, 1 / rate, skeleton, width)
    return Poses.concatenate([poses[:0], *parts])


@pytest.mark.parametrize("width", [None, 200])
def test_jumps_swaps_and_short_gaps_are_mended_by_the_clock(width):
    ticks = np.r_[0:50, 53:100]  # the camera dropped three frames
    truth, poses = walk(ticks, width), walk(ticks, width)
    poses.keypoints[10, 0, 1] += 40
    poses.keypoints[20] = poses.keypoints[20, [0, 2, 1]]
    poses.keypoints[30, 1], poses.scores[30, 1] = 0, 0.02
    result = smooth(poses[np.r_[0:46, 52:65, 90:97]], ticks, width=width)
    assert result.image_ids.tolist() == [*range(65), *range(90, 97)]
    assert squared_distances(result.keypoints, truth.keypoints[result.image_ids], width).max() < 0.01
    assert np.argwhere(result.scores == FILLED).tolist() == [
        [10, 0],
        [30, 1],
        *([t, k] for t in range(46, 52) for k in range(3)),
    ]
    assert np.flatnonzero(result.ids == NO_ID).tolist() == list(range(46, 52))


def test_a_point_that_is_long_unsure_is_left_as_it_was():
    poses = walk(np.arange(60))
    poses.keypoints[10:50, 0], poses.scores[10:50, 0] = 500, 0.05
    result = smooth(poses, np.arange(60))
    assert np.abs(result.keypoints - poses.keypoints).max() < 0.1
    assert np.array_equal(result.scores, poses.scores)


@given(st.sets(st.integers(0, 39)), st.integers(0, 99), st.sampled_from([None, 200]))
def test_any_tracks_keep_their_poses(frames, seed, width):
    random, frames = np.random.default_rng(seed), np.array(sorted(frames), int)
    count = len(frames)
    poses = Poses.of(random.uniform(0, 200, (count, 3, 2)), random.choice([0, 0.5, 1], (count, 3)), image_ids=frames)
    result = smooth(poses.with_(ids=frames, track_ids=random.integers(2, size=count)), np.arange(40), width=width)
    assert sorted(result.ids[result.ids != NO_ID]) == frames.tolist()
    assert np.isfinite(result.keypoints).all()


def test_real_people(shared_data):
    labels = json.loads(next(shared_data.glob("jrdb/labels/**/*.json")).read_text())["annotations"]
    labels.sort(key=lambda label: label["image_id"])
    truth = np.reshape([label["keypoints"] for label in labels], (-1, 17, 3))[..., :2].astype(float)
    columns = {f"{key}s": [label[key] for label in labels] for key in ("image_id", "track_id")}
    random, sides = np.random.default_rng(0), boxes.sizes(cylinder.pose_boxes(truth, 3760)).max(axis=1)[:, None]
    noisy = (
        truth
        + random.normal(size=truth.shape)
        * (sides * random.choice([0.02, 0.3], (len(truth), 17), p=[0.98, 0.02]))[..., None]
    )

    def error(points):
        return (np.sqrt(squared_distances(points, truth, 3760)) / sides).mean()

    def smoothed(points):
        poses = Poses.of(cylinder.wrap_points(points, 3760), 0.9, ids=np.arange(len(truth)), **columns)
        result = smooth(poses, np.arange(458), JRDB, 3760, 15)
        return result.keypoints[np.argsort(result.ids)[-len(truth) :]]

    assert error(smoothed(noisy)) < error(noisy) / 2
    assert error(smoothed(truth)) < 0.01
