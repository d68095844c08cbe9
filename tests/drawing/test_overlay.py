import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from awapose_ext.drawing.overlay import draw_crop, draw_poses, track_colour
from awapose_ext.drawing.sheet import contact_sheet
from awapose_ext.poses import Poses
from awapose_ext.skeletons import Skeleton
from awapose_ext.skeletons.skeleton import LEFT, RIGHT

BAR = Skeleton("bar", ("left", "right"), (("left", "right"),), (("left", "right"),))
GREY = np.full((200, 600, 3), 128, np.uint8)


def marked(picture):
    return (picture != 128).any(axis=-1)


def test_sides_have_their_colours_and_the_input_is_untouched():
    picture = draw_poses(GREY, Poses.of([[[100, 100], [400, 120]]]), BAR)
    assert tuple(picture[100, 100]) == LEFT and tuple(picture[120, 400]) == RIGHT
    assert not marked(GREY).any()


def test_confidence_thins_the_drawing_and_the_threshold_removes_it():
    inked = [
        marked(draw_poses(GREY, Poses.of([[[100, 100], [400, 100]]], score), BAR)).sum() for score in (1, 0.4, 0.2)
    ]
    assert inked[0] > inked[1] > inked[2] == 0


def test_a_pose_across_the_seam_looks_as_it_does_elsewhere():
    across = draw_poses(GREY, Poses.of([[[560, 60], [50, 140]]]), BAR, width=600)
    inside = draw_poses(GREY, Poses.of([[[260, 60], [350, 140]]]), BAR, width=600)
    assert not marked(across)[:, 60:550].any()
    assert (marked(np.roll(across, 300, axis=1)) != marked(inside)).sum() < 0.2 * marked(inside).sum()


def test_a_track_has_its_colour_its_trail_and_a_tag_above():
    one, two = (draw_poses(GREY, Poses.of([[[100, 100], [200, 100]]], track_ids=i), BAR) for i in (1, 2))
    assert np.allclose([one[100, 150], two[100, 150]], [track_colour(1), track_colour(2)], atol=4)
    assert (one[:95] != two[:95]).any() and (one[106:] == GREY[106:]).all()
    poses = Poses.of([[[100, 100], [200, 100]]], track_ids=1)
    assert (draw_poses(GREY, poses, BAR, trails={1: np.array([[150, 140], [150, 100]])})[130] != GREY[130]).any()


@pytest.mark.parametrize("y", [10, 1000])
def test_a_small_animal_in_a_large_frame_shows_and_is_not_covered(y):
    frame, poses = np.zeros((2160, 3840, 3), np.uint8), Poses.of([[[500, y], [600, y + 20]]], track_ids=0)
    plain, tagged = (draw_poses(frame, poses, BAR, tags=tags) for tags in (False, True))
    assert plain[:, 500].any(axis=1).sum() >= 10
    assert (plain != tagged).any() and (plain == tagged)[y : y + 21].all()


@given(arrays(float, (2, 2, 2)), arrays(float, (2, 2)), st.sampled_from([None, 600]))
def test_any_numbers_can_be_drawn(points, scores, width):
    assert draw_poses(GREY, Poses.of(points, scores, track_ids=3), BAR, width=width).shape == GREY.shape


def test_a_crop_goes_round_the_seam_and_keeps_points_on_their_pixels():
    panorama = GREY.copy()
    panorama[90:111, 20:41] = (255, 0, 0)
    box = np.array([560.0, 60, 640, 140])
    plain = draw_crop(panorama, Poses.empty(2), BAR, box, width=600)
    drawn = draw_crop(panorama, Poses.of([[[30, 100], [0, 0]]], [[1, 0]]), BAR, box, width=600)
    square = np.argwhere((plain == (255, 0, 0)).all(axis=-1)).mean(axis=0)
    assert np.abs(np.argwhere((plain != drawn).any(axis=-1)).mean(axis=0) - square).max() < 1


def test_a_sheet_holds_every_tile_and_its_caption():
    tiles = [np.full((20, 60, 3), 100 + i, np.uint8) for i in range(5)]
    sheet = contact_sheet(tiles, columns=3)
    assert [(sheet == 100 + i).all(axis=-1).sum() for i in range(5)] == [1200] * 5
    assert (contact_sheet(tiles, "abcde") != contact_sheet(tiles, "abcdX")).any()
