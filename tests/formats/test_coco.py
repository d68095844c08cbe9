from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from label_samples import altered, coco, result_or_refusal, save, skeletons
from pycocotools.coco import COCO

from awapose_ext.errors import InputError
from awapose_ext.formats.coco import encode_labels, read_labels
from awapose_ext.formats.labels import Info, Labels, Photo
from awapose_ext.formats.poses_file import read_predictions, writing_poses
from awapose_ext.poses import Poses
from awapose_ext.skeletons import AWA

FIXTURES = Path(__file__).parents[1] / "fixtures"


@st.composite
def labelled(draw):
    skeleton, rng = draw(skeletons()), np.random.default_rng(draw(st.integers(0, 99)))
    names = draw(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\\")), min_size=1, max_size=4))
    photos = {3 * i: Photo(3 * i, name, 640, 480, "fox") for i, name in enumerate(names)}
    count = draw(st.integers(0, 5))
    flags = rng.integers(0, 3, (count, len(skeleton)))
    poses = Poses.of(
        rng.integers(-80, 5000, (*flags.shape, 2)) / 8 * (flags > 0)[..., None],
        flags,
        boxes=np.where(rng.random((count, 1)) < 0.3, np.nan, np.sort(rng.integers(0, 4000, (count, 4))) / 8),
        image_ids=np.sort(rng.choice(list(photos), count)),
        ids=rng.permutation(count),
        track_ids=rng.integers(-1, 3, count),
    )
    return Labels(photos, poses, skeleton, Info("custom", "/photos", "upright", "derived", True, "random", 4))


def assert_same_poses(a, b):
    for name, column in vars(a).items():
        np.testing.assert_array_equal(column, getattr(b, name), err_msg=name)


@given(labelled())
def test_labels_round_trip(tmp_path, labels):
    (tmp_path / "labels.json").write_bytes(encode_labels(labels))
    back = read_labels(tmp_path / "labels.json")
    assert (back.photos, back.skeleton, back.info) == (labels.photos, labels.skeleton, labels.info)
    assert_same_poses(back.poses, labels.poses)


@given(labelled(), st.booleans())
def test_predictions_round_trip_exactly(tmp_path, labels, label_ids):
    poses = labels.poses.with_(keypoints=labels.poses.keypoints / 3, scores=labels.poses.scores / 7, pose_scores=0.1)
    with writing_poses(tmp_path / "poses.json", labels.skeleton, label_ids=label_ids) as writer:
        for i, photo in labels.photos.items():
            writer.add(photo, poses[poses.image_ids == i])
    back = read_predictions(tmp_path / "poses.json")
    assert (back.photos, back.skeleton, back.info.label_ids) == (labels.photos, labels.skeleton, label_ids)
    assert_same_poses(back.poses, poses if label_ids else poses.with_(ids=np.arange(len(poses)) + 1))


def test_pycocotools_opens_labels_and_predictions(tmp_path):
    poses = Poses.of(np.ones((1, 39, 2)), 2, boxes=[1, 2, 11, 22], image_ids=7, ids=1)
    labels = Labels({7: Photo(7, "fox/fox_1.jpg", 64, 48)}, poses, AWA)
    (tmp_path / "labels.json").write_bytes(encode_labels(labels))
    with writing_poses(tmp_path / "poses.json", AWA) as writer:
        writer.add(labels.photos[7], poses)
    truth = COCO(tmp_path / "labels.json")
    assert (truth.anns[1]["bbox"], truth.anns[1]["num_keypoints"]) == ([1, 2, 10, 20], 39)
    assert truth.cats[1]["skeleton"] == [[a + 1, b + 1] for a, b in AWA.edge_indices]
    assert len(truth.loadRes(COCO(tmp_path / "poses.json").dataset["annotations"]).anns) == 1


def test_an_interrupted_poses_file_leaves_the_earlier_one(tmp_path):
    path = save(tmp_path / "poses.json", [])
    with pytest.raises(KeyboardInterrupt), writing_poses(path, AWA) as writer:
        writer.add(Photo(1, "a.jpg"), Poses.empty(39))
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("poses.json", "[]")]


def test_exporters_habits(tmp_path, caplog):
    content = coco(["day 1\\a.jpg", "b.jpg"])
    content["images"][0]["width"] = 100.0
    content["annotations"][0] |= dict(bbox=["10", "10", "40.5", "30"], keypoints=[5, 6, 1, 7, 8, 0, None, None, 2])
    content["annotations"].append(dict(id=9, image_id=1, category_id=0, bbox=[0, 0, 5, 5]))
    labels = read_labels(save(tmp_path / "a.json", content))
    assert labels.photos[0] == Photo(0, "day 1/a.jpg", 100, 80, "cat")
    assert labels.skeleton.edges == (("nose", "left_ear"),)
    assert labels.poses.boxes[0].tolist() == [10, 10, 50.5, 40]
    assert labels.poses.scores[0].tolist() == [1, 0, 0]
    assert labels.poses.keypoints[0].tolist() == [[5, 6], [0, 0], [0, 0]]
    assert "left out 1 annotations" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c["annotations"][0]["keypoints"].pop(), "has 8 numbers in `keypoints`; expected 9"),
        (lambda c: c["annotations"][0]["bbox"].pop(), "3 numbers in `bbox`"),
        (lambda c: c["annotations"][0].update(image_id=5), "image id 5"),
        (lambda c: c["images"][1].update(id=0), "several images have the id 0"),
        (lambda c: c["categories"].pop(), "no category names any keypoints"),
        (lambda c: c["categories"][0].update(keypoints=["beak"]), "--category"),
        (lambda c: c["info"].update(format_version=2), "format version 2"),
        (lambda c: c["info"].update(format_version=1, source="predictions"), "expected labels"),
        (lambda c: c["annotations"].extend(c["annotations"][:1] * 1000), "the limit is 1,000"),
    ],
)
def test_refusals(tmp_path, change, message):
    content = coco(["a.jpg", "b.jpg"])
    change(content)
    with pytest.raises(InputError, match=f"bad.json: .*{message}"):
        read_labels(save(tmp_path / "bad.json", content))


@given(altered(coco(["a.jpg", "b.jpg"])) | altered(coco(["a.jpg"])["annotations"]))
def test_any_json_gives_a_result_or_a_refusal(tmp_path, content):
    for read in (read_labels, read_predictions):
        result_or_refusal(read, save(tmp_path / "any.json", content))


def test_version_1_opens():
    labels = read_labels(FIXTURES / "labels-v1.json")
    assert labels.info == Info("custom", "/data/cats", "upright", "given", False, "random", 0, split="train")
    assert labels.photos == {1: Photo(1, "a.jpg", 100, 80, "cat")}
    assert labels.skeleton.flip_pairs == (("left_ear", "right_ear"),)
    assert labels.poses.keypoints.tolist() == [[[20, 15], [25, 15], [0, 0]]]
