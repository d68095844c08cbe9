import numpy as np
import pytest
from jrdb_cases import SHAPE

from awapose_ext.geometry import cylinder
from awapose_ext.geometry.oks import oks, pose_areas
from awapose_ext.poses import Poses
from awapose_ext.skeletons import JRDB
from awapose_ext.tracking.selection import oks_nms


def at(*columns):
    return np.stack([cylinder.wrap_points(SHAPE + np.array([x, 0]), 3760) for x in columns])


def test_similarity_goes_the_short_way_round():
    a, b, area = np.array([[3759.0, 0]]), np.array([[2.0, 4]]), np.array(100.0)
    assert oks(a, b, area, [0.25], 3760) == pytest.approx(np.exp(-25 / 50))
    assert oks(a, b, area, [0.25], None) == 0


def test_a_pose_across_the_seam_has_its_true_area():
    assert pose_areas(at(0, 500), 3760).tolist() == [4000, 4000]


def test_nms_keeps_the_better_of_two_poses_on_either_side_of_the_seam():
    poses = Poses.of([SHAPE + np.array([x, 0]) for x in (0, 3761, 500)], pose_scores=[0.5, 0.9, 0.7])
    assert oks_nms(poses, JRDB.sigmas, 0.8, 3760).tolist() == [1, 2]
    assert oks_nms(poses, JRDB.sigmas, 0.8, None).tolist() == [1, 2, 0]


def test_nms_takes_areas_from_boxes_and_any_skeleton():
    poses = Poses.of(at(100, 130)[:, :5])
    assert oks_nms(poses, [0.072] * 5, 0.8, None).tolist() == [0, 1]
    assert oks_nms(poses.with_(boxes=[0, 0, 900, 900]), [0.072] * 5, 0.8, None).tolist() == [0]
    assert oks_nms(Poses.empty(5), [0.072] * 5, 0.8, None).tolist() == []
