import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from awapose_ext.geometry import boxes, crops, cylinder

WIDTH = 376
seeds, shifts = st.integers(0, 2**32), st.integers(-2 * WIDTH, 2 * WIDTH)


def random_boxes(seed, count=25):
    """On a grid of eighths, so that shifts are exact."""
    random = np.random.default_rng(seed)
    corner = random.integers(0, (8 * WIDTH, 160), (count, 2))
    return np.hstack([corner, corner + random.integers(8, 900, (count, 2))]) / 8


def shifted(points, dx, width):
    return cylinder.wrap_points(points + np.array([dx, 0]), width)


@given(seeds, shifts)
def test_a_shift_and_its_inverse_change_nothing(seed, dx):
    found = random_boxes(seed)
    image = np.random.default_rng(seed).integers(0, 255, (4, WIDTH, 3))
    assert (cylinder.shift_boxes(cylinder.shift_boxes(found, dx, WIDTH), -dx, WIDTH) == found).all()
    assert (shifted(shifted(found[:, :2], dx, WIDTH), -dx, WIDTH) == found[:, :2]).all()
    assert (cylinder.shift_image(cylinder.shift_image(image, dx), -dx) == image).all()


@given(seeds, shifts)
def test_iou_and_nms_do_not_depend_on_the_seam(seed, dx):
    a, scores = random_boxes(seed), np.random.default_rng(seed).random(25)
    b = cylinder.shift_boxes(a, dx, WIDTH)
    assert np.allclose(cylinder.iou(a[:, None], a, WIDTH), cylinder.iou(b[:, None], b, WIDTH))
    assert cylinder.nms(a, scores, 0.3, WIDTH).tolist() == cylinder.nms(b, scores, 0.3, WIDTH).tolist()


def test_boxes_meet_across_the_seam_only_on_a_cylinder():
    pair = np.array([[366.0, 0, 386, 10], [0, 0, 10, 10]])
    assert (cylinder.iou(*pair, WIDTH), cylinder.iou(*pair, None)) == (0.5, 0)
    assert cylinder.nms(pair, np.array([0.5, 0.9]), 0.4, WIDTH).tolist() == [1]


@given(seeds, shifts)
def test_a_poses_box_is_tight_wherever_the_seam_is(seed, dx):
    whole = np.random.default_rng(seed).integers(0, 120, (5, 17, 2)).astype(float)
    wrapped = shifted(whole, dx, WIDTH)
    found = cylinder.pose_boxes(wrapped, WIDTH)
    assert (found == cylinder.shift_boxes(boxes.around(whole), dx, WIDTH)).all()
    assert (boxes.around(cylinder.nearest_points(wrapped, boxes.centres(found), WIDTH)) == found).all()


@given(seeds)
def test_split_boxes_keep_their_area_inside_the_image(seed):
    found = random_boxes(seed)
    parts = cylinder.split_boxes(found, WIDTH)
    assert boxes.areas(parts).sum() == boxes.areas(found).sum() and 0 <= parts[:, 0].min() <= parts[:, 2].max() <= WIDTH


@given(seeds, shifts, st.floats(-90, 90))
def test_a_crop_does_not_depend_on_the_seam(seed, dx, angle):
    image = cv2.blur(np.random.default_rng(seed).integers(0, 255, (48, WIDTH, 3), np.uint8), (5, 5))

    def matrix(x):
        turned = cv2.getRotationMatrix2D((x, 24), angle, 0.8)
        turned[:, 2] += (30 - x, 40 - 24)
        return turned

    flat = crops.warp(image, matrix(188), (60, 80))
    moved = crops.warp(cylinder.shift_image(image, dx), matrix((188 + dx) % WIDTH), (60, 80), WIDTH)
    assert (
        np.abs(flat.astype(int) - moved).max() <= 6
    )  # OpenCV rounds positions to 1/32 px, and the image has black edges
    assert (flat == 0).any() and flat.any()


def test_wrap_never_gives_the_width_itself():
    assert cylinder.wrap(np.array([-1e-20, WIDTH, -1]), WIDTH).tolist() == [0, 0, WIDTH - 1]
