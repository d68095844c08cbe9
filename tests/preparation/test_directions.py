import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from awapose_ext.formats.coco import read_labels
from awapose_ext.formats.dlc_labels import read_dlc_labels
from awapose_ext.poses import Poses
from awapose_ext.preparation.directions import faces_any_way

SPINE = np.array([30, 10 + 4j, -30, -50 - 8j])


def animals(turns, random):
    points = SPINE * turns[:, None] + random.normal(0, 2, (len(turns), 4)) + 200
    return Poses.of(np.stack([points.real, points.imag], axis=-1), 2 * (random.random(points.shape) < 0.9))


@given(st.integers(0, 2**32))
def test_walking_left_and_right_is_not_facing_any_way(seed):
    random = np.random.default_rng(seed)
    assert not faces_any_way(animals(random.choice([-1, 1], 20) * np.exp(1j * random.normal(0, 0.2, 20)), random))
    assert faces_any_way(animals(np.exp(2j * np.pi * random.random(40)), random))


def test_too_little_to_tell():
    assert not faces_any_way(Poses.empty(3)) and not faces_any_way(Poses.of(np.random.default_rng(0).random((9, 1, 2))))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("labels/dlc_openfield/labeled-data/m4s1/CollectedData_Pranav.csv", True),
        ("labels/dlc_mirror_mouse/CollectedData.csv", False),
        ("livestock/annotations/sheep_train.json", False),
        ("livestock/annotations/cattle_A.json", False),
    ],
)
def test_real_labels(shared_data, name, expected):
    read = read_dlc_labels if name.endswith("csv") else read_labels
    assert faces_any_way(read(shared_data / name).poses) == expected
