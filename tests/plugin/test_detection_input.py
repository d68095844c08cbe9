import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mmdet.registry import DATASETS
from runners import config, scope

from awapose_ext.plugin.detection.datasets import without_pose
from awapose_ext.plugin.detection.transforms import RandomCyclicShift


def dataset(root, loader, **options):
    cfg = config("jrdb/faster-rcnn-r50.py", data__root=str(root), **options)
    with scope("mmdet"):
        return DATASETS.build(dict(cfg[loader].dataset, split="all"))


@given(st.integers(0, 2**32 - 1))
def test_the_shift_moves_boxes_with_their_pixels_and_drops_those_it_cuts(seed):
    boxes = np.array([[x, 0, x + 30, 4] for x in (10, 45, 85)], np.float32)
    image = np.zeros((4, 100, 1), np.uint8)
    for value, (x1, _, x2, _) in enumerate(boxes.astype(int), 1):
        image[:, np.arange(x1, x2) % 100] |= 1 << value
    np.random.seed(seed)  # noqa: NPY002
    sample = dict(
        img=image, gt_bboxes=boxes, gt_bboxes_labels=np.arange(1, 4), gt_ignore_flags=np.array([0, 1, 0], bool)
    )
    out = RandomCyclicShift()(sample)
    widths = dict.fromkeys((1, 2, 3), 0)
    for (x1, _, x2, _), value in zip(out["gt_bboxes"].astype(int), out["gt_bboxes_labels"], strict=True):
        assert 0 <= x1 < x2 <= 100 and (out["img"][:, x1:x2] & (1 << value)).all()
        widths[value] += x2 - x1
    whole = [30 * ((x + out["shift"]) % 100 <= 70) for x in (10, 85)]
    assert widths == {1: whole[0], 2: 30, 3: whole[1]}
    assert (out["gt_ignore_flags"] == (out["gt_bboxes_labels"] == 2)).all()


def test_a_cameras_flat_image_is_not_shifted():
    sample = dict(img=np.arange(12).reshape(2, 6, 1), cylinder=None)
    assert RandomCyclicShift()(dict(sample))["img"] is sample["img"]


@pytest.mark.parametrize(("tracks", "left"), [([7, 8], [2]), ([1, 2], [2]), ([9, 8], [0])])
def test_boxes_without_a_pose_are_found_by_number_or_else_by_overlap(tracks, left):
    labelled = np.array([[100.0, 0, 150, 100], [3740, 0, 3790, 100], [120, 0, 170, 100]])
    posed = np.array([[105.0, 5, 150, 95], [3745, 5, 3785, 95]])
    assert (without_pose(labelled, np.array([7, 8, 9]), posed, np.array(tracks), 3760) == labelled[left]).all()


def test_people_with_only_a_box_are_ignored_and_not_background(jrdb_root):
    samples = [sample["data_samples"] for sample in map(dataset(jrdb_root, "train_dataloader").__getitem__, range(10))]
    assert sum(len(sample.ignored_instances) for sample in samples) > 0
    assert all(0 <= s.gt_instances.bboxes.tensor.min() <= s.gt_instances.bboxes.tensor.max() <= 3760 for s in samples)
    train = config("jrdb/faster-rcnn-r50.py").model.train_cfg
    assert train.rpn.assigner.ignore_iof_thr > 0 and train.rcnn.assigner.ignore_iof_thr > 0


def test_the_real_label_file(shared_data):
    """Of the 64 poses on the seam, two end exactly at it, and so are whole in the flat image."""
    for loader, count in (("train_dataloader", 1741), ("val_dataloader", 1741 - 62)):
        frames = dataset(shared_data / "jrdb", loader, data__margin=0)
        people = [
            box for i in range(len(frames)) for box in frames.get_data_info(i)["instances"] if not box["ignore_flag"]
        ]
        assert (len(frames), len(people)) == (457, count)
