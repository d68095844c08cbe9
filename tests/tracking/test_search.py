from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from awapose_ext.geometry import boxes
from awapose_ext.poses import Poses
from awapose_ext.tracking.search import Follower, box_growth, find

SIZE = (1920, 1080)
SHAPE = np.array([[-0.5, -0.3], [0.5, -0.2], [0.4, 0.3], [-0.4, 0.3]])


class Model:
    """Errs by 1% of its crop, and sees nothing that is under an eighth of it. The animal may be None."""

    def __init__(self, centre, size):
        self.animal, self.crops = None if centre is None else SHAPE * size + centre, 0

    def __call__(self, regions):
        self.crops += len(regions)
        sides, centres = 1.25 * boxes.sizes(regions).max(axis=1)[:, None], boxes.centres(regions)[:, None]
        if self.animal is None:
            return np.repeat(centres, 4, axis=1), np.full((len(regions), 4), 0.02)
        seen = (np.abs(self.animal - centres).max(axis=2) < sides / 2) & (np.ptp(self.animal[:, 0]) > sides / 8)
        return np.where(seen[..., None], self.animal + 0.01 * sides[..., None], centres), np.where(seen, 0.8, 0.02)

    def error(self, sighting):
        return np.abs(sighting.keypoints - self.animal).max() / np.ptp(self.animal[:, 0])


@given(st.floats(0, 1), st.floats(0, 1), st.sampled_from([60, 150, 400, 1000]))
def test_an_animal_of_any_size_is_found_and_posed_in_a_crop(x, y, size):
    model = Model(size / 2 + np.array([x, y]) * (np.array(SIZE) - size), size)
    assert model.error(find(model, SIZE, 1.2)) < 0.02
    assert size < 400 or model.crops <= 3


def test_an_empty_image_gives_the_whole_images_pose():
    assert find(Model(None, 0), SIZE, 1.2).box.tolist() == [0, 0, *SIZE]


def test_following_takes_one_crop_a_frame_and_recovers_from_a_jump_and_an_absence():
    follow = partial(Follower(), growth=1.2)
    walk = [Model(np.array([300 + 5 * t, 500]), 100) for t in range(30)]
    for model in (*walk, Model(np.array([1600, 200]), 100)):
        assert model.error(follow(model, SIZE)) < 0.02
    assert [model.crops for model in walk[1:]] == [1] * 29
    empty, large, small = Model(None, 0), Model(np.array([900, 500]), 500), Model(np.array([200, 900]), 100)
    assert all(follow(empty, SIZE).confidence < 0.1 for _ in range(100)) and empty.crops < 5 * 100
    assert large.error(follow(large, SIZE)) < 0.02
    follow(empty, SIZE)
    assert small.error([follow(small, SIZE) for _ in range(26)][-1]) < 0.02


def test_a_model_that_squeezes_the_animal_into_its_crop_does_not_lose_it():
    def model(regions):
        """Its pose fills 0.7 of the box at most, and it is less sure the more it has to squeeze."""
        scale = np.minimum(0.7 * boxes.sizes(regions).max(axis=1) / 300, 1)[:, None]
        return 600 + SHAPE * 300 * scale[..., None], np.tile(0.4 + 0.4 * scale, 4)

    follow = Follower()
    assert min(np.ptp(follow(model, SIZE, 1.3).keypoints[:, 0]) for _ in range(40)) > 230


@pytest.mark.parametrize(("visible", "expected"), [([2, 2, 2, 2], 1.5), ([2, 0, 0, 0], None)])
def test_box_growth(visible, expected):
    assert box_growth(Poses.of([SHAPE * 100], visible, boxes=[-75, -40, 75, 40])) == expected
