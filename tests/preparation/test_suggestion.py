import numpy as np
import pytest

from awapose_ext.formats.coco import encode_labels, read_labels
from awapose_ext.formats.correspondence_file import read_table
from awapose_ext.formats.jrdb_layout import View, pose_file
from awapose_ext.formats.jrdb_poses import read_labels as read_jrdb
from awapose_ext.formats.labels import Info, Labels, Photo
from awapose_ext.geometry.crops import person_boxes
from awapose_ext.poses import Poses
from awapose_ext.preparation.suggestion import suggest
from awapose_ext.skeletons import JRDB, Skeleton


@pytest.mark.parametrize("seed", range(5))
def test_the_nearest_point_a_midpoint_or_nothing(seed):
    random = np.random.default_rng(seed)
    source = random.uniform(0, 100, (40, 6, 2))
    target = np.stack([source[:, 4], source[:, [1, 3]].mean(axis=1), source[:, 0] + 300, source[:, 0]], axis=1)
    labels = Poses.of(target + random.normal(0, 1, target.shape), [2, 2, 2, 0], boxes=[0, 0, 100, 100])
    assert [row.sources for row in suggest(labels, Poses.of(source))] == [(4,), (1, 3), (), ()]
    assert [row.sources for row in suggest(labels, Poses.of(source, [1, 1, 1, 1, 0.1, 1]))] == [(), (1, 3), (), ()]


def test_suggest_finds_renamed_keypoints_and_transfer_reads_its_table(awapose, jrdb_root, pose_checkpoint, tmp_path):
    known = {"top": "head", "pelvis": "center hip", "neck": "center shoulder"}
    source = read_jrdb(pose_file(jrdb_root, View("val_0")))
    order, boxes = (
        [JRDB.index[name] for name in known.values()],
        person_boxes(source.poses.keypoints, (3760, 480), 3760, 0.1),
    )
    poses = source.poses.with_(keypoints=source.poses.keypoints[:, order], scores=2, boxes=boxes, ids=range(len(boxes)))
    photos = {i: Photo(i, name) for i, name in source.frames.items()}
    labels = Labels(photos, poses, Skeleton("mine", tuple(known)), Info(image_root=str(jrdb_root / "images")))
    (tmp_path / "train.json").write_bytes(encode_labels(labels))
    assert len(read_labels(tmp_path / "train.json").poses) > 30

    command = ["suggest", tmp_path / "train.json", "--pose", pose_checkpoint, "--out", table := tmp_path / "table.json"]
    assert "center hip" in awapose(*command).stdout
    assert read_table(table) == {name: (row,) for name, row in known.items()}
    table.write_text(table.read_text() + "\n")
    assert "has been changed since" in awapose(*command, ok=False).stderr
    (tmp_path / "skeleton.json").write_text('{"keypoints": ["top", "pelvis", "neck"]}')
    transfer = [
        "transfer",
        pose_checkpoint,
        "--to",
        tmp_path / "skeleton.json",
        "--table",
        table,
        "--out",
        tmp_path / "a.pth",
    ]
    assert "pelvis  <-  center hip" in awapose(*transfer).stdout
