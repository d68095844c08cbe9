import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pens import RATE, idf1, pen
from stand_in_predictor import poses_in

from awapose_ext.poses import NO_ID, Poses
from awapose_ext.tracking.joining import identify
from awapose_ext.tracking.signatures import body_colours


def found(poses, count, **options):
    return identify(poses.with_(track_ids=NO_ID), poses.image_ids / RATE, 1 / RATE, count=count, **options)


@pytest.mark.parametrize("animals", range(2, 9))
def test_pens(animals):
    poses = pen(100 + animals, animals, 60)
    tracks = found(poses, animals)
    assert (tracks.max() + 1, idf1(poses.track_ids, tracks) >= 0.97) == (animals, True)
    assert np.mean(tracks[poses.track_ids == NO_ID] == NO_ID) > 0.8


def test_across_the_seam():
    """Two animals cross it in opposite directions while hidden, each ending near where the other was last seen."""
    steps = np.repeat(np.r_[-40:-10, 10:40], 2)
    x = (3 * steps * np.resize([1, -1], len(steps)) - 15) % 500
    poses = poses_in(np.column_stack([x, 0 * x, x + 30, 0 * x + 60]), width=500).with_(image_ids=steps + 40)
    assert found(poses, 2, width=500).tolist() == [0, 1] * 60 != found(poses, 2).tolist()


def test_colour_tells_apart_animals_of_one_build():
    poses, random = pen(0, 8, 60, variety=0), np.random.default_rng(0)
    coats = random.normal(128, 15, (9, 3))[poses.track_ids] + random.normal(0, 8, (len(poses), 3))
    assert idf1(poses.track_ids, found(poses, 8, colours=coats)) > 0.99 > idf1(poses.track_ids, found(poses, 8))


def test_colours_are_taken_on_the_body_also_across_the_seam():
    rgb = np.zeros((50, 100, 3), np.uint8)
    rgb[:, 90:], rgb[:, :10] = 255, 255
    assert body_colours(rgb, poses_in([[88, 0, 112, 40], [30, 0, 60, 40]], width=100), 100)[:, 0].tolist() == [255, 0]


def test_a_trough_that_looks_like_an_animal_takes_no_identity():
    poses = pen(1, 2, 30)
    trough = poses[[0] * 30 * RATE].with_(image_ids=np.arange(30 * RATE), pose_scores=0.4, track_ids=NO_ID)
    both = Poses.concatenate([trough.with_(keypoints=trough.keypoints + 900), poses])
    both = both[np.argsort(both.image_ids, kind="stable")]
    assert idf1(both.track_ids, found(both, 2)) > 0.99


def test_without_a_count_tracks_are_joined_over_seconds_but_not_for_ever():
    frames = np.r_[0:30, 90:120, 400:430]
    poses = poses_in([[x, 0, x + 30, 60] for x in frames]).with_(image_ids=frames, track_ids=frames // 80)
    assert identify(poses, frames / RATE, 1 / RATE).tolist() == [0] * 60 + [1] * 30


@given(
    st.lists(st.lists(st.integers(0, 499), max_size=4), max_size=12),
    st.sampled_from([None, 1, 3]),
    st.sampled_from([None, 500]),
)
def test_no_animal_is_in_two_places(frames, count, width):
    numbers = np.repeat(np.arange(len(frames)), list(map(len, frames)))
    poses = poses_in([[x, 0, x + 30, 60] for frame in frames for x in frame], width=width).with_(image_ids=numbers)
    tracks = found(poses, count, width=width)
    kept = list(zip(numbers[tracks != NO_ID], tracks[tracks != NO_ID], strict=True))
    assert len(set(kept)) == len(kept)
    assert tracks.max(initial=0) < count if count else len(kept) == len(poses)
