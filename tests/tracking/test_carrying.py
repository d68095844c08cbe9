import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from awapose_ext.geometry import boxes, cylinder
from awapose_ext.tracking.carrying import Carrier

SHAPE = np.array([[-40, -30], [40, -20], [30, 30], [-30, 30]])


class Scene:
    """One frame's detector and pose model. A crop shows the animal that is within 20 pixels of its middle."""

    def __init__(self, *centres, width=None):
        self.centres, self.width, self.detected = np.reshape(centres, (-1, 2)).astype(float), width, False

    def detect(self):
        self.detected = True
        around = cylinder.wrap_boxes(np.hstack([self.centres - 50, self.centres + 50]), self.width)
        return np.column_stack([around, np.full(len(around), 0.9)])

    def estimate(self, regions):
        keypoints, scores = boxes.centres(regions)[:, None] + 0 * SHAPE, np.full((len(regions), 4), 0.05)
        for i, middle in enumerate(boxes.centres(regions)):
            for offset in cylinder.shortest(self.centres - middle, self.width):
                if np.abs(offset).max() < 20:
                    keypoints[i], scores[i] = middle + offset + SHAPE, 0.8
        return keypoints, scores


def play(scenes, every):
    carrier = Carrier(every)
    return [carrier(scene.detect, scene.estimate, scene.width) for scene in scenes]


def detected(scenes):
    return [t for t, scene in enumerate(scenes) if scene.detected]


@given(st.floats(-5, 5), st.floats(-5, 5), st.integers(1, 12), st.sampled_from([None, 800]))
def test_boxes_keep_up_with_walking_animals_also_over_a_seam(dx, dy, every, width):
    scenes = [Scene((60 + dx * t, 200 + dy * t), (400 - dx * t, 200), width=width) for t in range(24)]
    results = play(scenes, every)
    assert detected(scenes) == list(range(0, 24, every))
    for scene, posed in zip(scenes, results, strict=True):
        assert cylinder.iou(posed.boxes[:, :4], scene.detect()[:, :4], width) == pytest.approx(1)
        assert (posed.scores == 0.8).all() and (posed.boxes[:, 4] == 0.9).all()
        assert width is None or ((posed.boxes[:, 0] >= 0) & (posed.boxes[:, 0] < width)).all()


@pytest.mark.parametrize("present", [[], [(100, 100)]])
def test_a_newcomer_is_found_when_the_detector_next_runs(present):
    scenes = [Scene(*present, *[(500, 100)] * (t >= 5)) for t in range(12)]
    assert [len(posed.boxes) - len(present) for posed in play(scenes, 4)] == [0] * 8 + [1] * 4


@pytest.mark.parametrize("after", [[], [(115, 100)], [(600, 100)]], ids=["gone", "running", "elsewhere"])
def test_a_lost_animal_brings_the_detector_back_in_the_same_frame(after):
    scenes = [Scene(*(after if t >= 5 else [(100, 100)])) for t in range(12)]
    results = play(scenes, 4)
    assert detected(scenes) == [0, 4, 5, 6, 7, 8]
    assert all(np.array_equal(posed.boxes, scenes[-1].detect()) for posed in results[5:])


def test_a_false_box_stays_put_and_costs_no_detection():
    scenes = [Scene((100, 100)) for _ in range(4)]
    for scene in scenes:
        scene.estimate = Scene().estimate
    assert [posed.boxes.tolist() for posed in play(scenes, 4)] == [[[50, 50, 150, 150, 0.9]]] * 4
    assert detected(scenes) == [0]


def test_a_doubtful_pose_that_jumps_about_costs_no_detection_beside_a_sure_one():
    class Crowd(Scene):
        def estimate(self, regions):
            keypoints, scores = super().estimate(regions)
            return keypoints, scores * [[1], [0.5]]

    scenes = [Crowd((100 + t, 100), (400 + 15 * (t % 2), 100)) for t in range(4)]
    assert play(scenes, 4)[-1].boxes[:, 0].tolist() == [53, 350]
    assert detected(scenes) == [0]
