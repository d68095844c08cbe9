import json

import numpy as np
import pytest
from label_samples import NAMES, coco, save, scene
from PIL import Image

from awapose_ext.errors import InputError
from awapose_ext.formats.coco import read_labels
from awapose_ext.formats.labels import Info, Photo
from awapose_ext.formats.poses_file import writing_poses
from awapose_ext.formats.video import writing_video
from awapose_ext.poses import Poses
from awapose_ext.preparation.custom import prepare_custom
from awapose_ext.preparation.prepared_set import PreparedSet
from awapose_ext.skeletons import Skeleton


def result(path, names, info, scores):
    with writing_poses(path, Skeleton("cat", tuple(NAMES[::-1])), info) as writer:
        for n, name in enumerate(names):
            writer.add(Photo(n, name, 100, 80), Poses.of([[[30, 20], [25, 25], [20, 15]]], [scores.get(n, [0.8] * 3)]))
    return path


def labelled(folder, name, paths):
    return save(
        folder / f"{name}.json",
        coco([str(scene(folder / path, seed).relative_to(folder)) for seed, path in paths.items()]),
    )


def test_only_sure_poses_are_added_and_only_to_training(awapose, tmp_path):
    files = [
        labelled(tmp_path / "a", name, {n: f"{n}.jpg" for n in seeds})
        for name, seeds in (("train", (0, 1)), ("val", [2]))
    ]
    names = [scene(tmp_path / f"b/{n}.jpg", n).name for n in range(7)]
    Image.open(tmp_path / "a/2.jpg").save(tmp_path / "b/2.jpg", quality=50)
    found = result(
        tmp_path / "poses.json", names, Info(image_root=str(tmp_path / "b")), {3: [0.3] * 3, 4: [0.1, 0.8, 0.8]}
    )
    text = awapose("prepare", "custom", *files, "--pseudo", found, "--out", tmp_path / "out").stdout
    assert "3 model-labelled photos" in text and "that are in validation or test, or near them: 2.jpg" in text
    train = PreparedSet.open(tmp_path / "out/train.json")
    added = {i: photo.file_name for i, photo in train.labels.photos.items() if photo.model_labelled}
    assert list(added.values()) == ["../b/4.jpg", "../b/5.jpg", "../b/6.jpg"]
    assert train.labels.poses.keypoints[2].tolist() == [[20, 15], [25, 25], [0, 0]]
    assert train.read_photo(next(iter(added))).shape == (80, 100, 3)
    assert "model_labelled" not in (tmp_path / "out/val.json").read_text()

    # A model has been trained on it now, so labelling it later cannot make it a test photo.
    prepare_custom(files, tmp_path / "out")
    later = prepare_custom([*files, labelled(tmp_path / "b", "test", {5: "5.jpg"})], tmp_path / "out")
    assert later.split["test"] == []


@pytest.mark.parametrize(("trained_on", "expected"), [("walk", [0, 1, 2, 3, 13, 14]), ("other", [])])
def test_no_frame_near_a_held_out_one(tmp_path, trained_on, expected):
    with writing_video(tmp_path / "walk.mp4", 100, 80, 2) as add:
        for n in range(15):
            add(np.array(Image.open(scene(tmp_path / "frame.png", 10 + n))))
    files = [
        labelled(tmp_path, "train", {0: f"labeled-data/{trained_on}/img099.png"}),
        labelled(tmp_path, "val", {1: "labeled-data/walk/img008.png"}),
    ]
    found = result(tmp_path / "walk.json", [f"walk.mp4#{n}" for n in range(15)], Info(fps=2), {})
    prepare_custom(files, tmp_path / "out", pseudo=[found])
    photos = read_labels(tmp_path / "out/train.json").photos.values()
    assert [int(photo.file_name.rpartition("/img")[2][:6]) for photo in photos if photo.model_labelled] == expected


def test_labels_are_no_predictions(tmp_path):
    file = labelled(tmp_path, "a", {n: f"{n}.jpg" for n in range(3)})
    with pytest.raises(InputError, match="takes a result of `awapose predict`"):
        prepare_custom([file], tmp_path / "out", pseudo=[save(tmp_path / "b.json", json.loads(file.read_text()))])
