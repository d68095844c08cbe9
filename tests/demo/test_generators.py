import json
import pickle
import pickletools

import numpy as np
import pytest

from awapose_ext.demo.animal import SPECIES
from awapose_ext.demo.figure import Figure
from awapose_ext.demo.panoramas import generate_jrdb
from awapose_ext.demo.quadrupeds import generate_awa
from awapose_ext.formats.images import image_size, read_image
from awapose_ext.formats.synthetic import is_synthetic
from awapose_ext.geometry import cylinder
from awapose_ext.skeletons import AWA, JRDB


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "generate", [lambda root, seed: generate_awa(root, 1, seed), lambda root, seed: generate_jrdb(root, {"a": 2}, seed)]
)
def test_the_seed_alone_decides_the_files(tmp_path, generate):
    for name, seed in (("first", 1), ("again", 1), ("other", 2)):
        generate(tmp_path / name, seed)
    assert contents(tmp_path / "first") == contents(tmp_path / "again") != contents(tmp_path / "other")


def test_a_figure_covers_the_pixels_that_it_paints():
    figure, canvas = Figure(), np.zeros((80, 80, 3), np.uint8)
    figure.limb([20 + 20j, 50 + 30j, 40 + 60j], [10, 7, 5], (255, 255, 255))
    figure.paint(canvas)
    y, x = np.mgrid[:80, :80]
    covered, painted = figure.covers((x + 1j * y).ravel()), canvas[..., 0].ravel() > 250
    assert (covered & painted).sum() > 0.9 * (covered | painted).sum()


@pytest.fixture(scope="module")
def awa_root(tmp_path_factory):
    root = tmp_path_factory.mktemp("awa")
    generate_awa(root, 8, 0)
    return root


@pytest.fixture(scope="module")
def animals(awa_root):
    return {path: pickle.loads(path.read_bytes()) for path in awa_root.glob("AwA-Pose/Annotations/*/*.pickle")}


def test_quadrupeds_are_in_the_layout_of_the_release(awa_root, animals):
    assert is_synthetic(awa_root / "AwA-Pose")
    assert len(animals) == 160 and len({path.parent.name for path in animals}) == len(SPECIES) == 20
    assert 0 < sum("a2" in label for label in animals.values()) < 16
    for path, label in animals.items():
        assert not any("GLOBAL" in op.name for op, _, _ in pickletools.genops(path.read_bytes()))
        photo = awa_root / "Animals_with_Attributes2/JPEGImages" / path.parent.name / f"{path.stem}.jpg"
        box, points = np.array(label["a1"]["bbox"]), np.array([label["a1"][name] for name in AWA.keypoints])
        visible = points[points[:, 0] != -1]
        assert (box[:2] >= 0).all() and (box[2:] <= image_size(photo)).all()
        assert (visible >= box[:2]).all() and (visible <= box[2:]).all()


def test_an_animal_shows_the_side_that_its_facing_turns_to_the_camera(animals):
    facings = []
    for label in animals.values():
        animal = label["a1"]
        if animal["nose"][0] != -1 and animal["tail_base"][0] != -1:
            facings.append(animal["nose"][0] > animal["tail_base"][0])
            far = "left" if facings[-1] else "right"
            assert animal[f"{far}_eye"] == animal[f"body_middle_{far}"] == animal[f"back_{far}_thai"] == [-1, -1]
    assert 0.35 < np.mean(facings) < 0.65
    assert all(any(label["a1"][name][0] != -1 for label in animals.values()) for name in AWA.keypoints)


@pytest.fixture(scope="module")
def jrdb_root(tmp_path_factory):
    root = tmp_path_factory.mktemp("jrdb")
    generate_jrdb(root, {"walk": 20, "mixed": 4}, 0, fresh=["mixed"])
    return root


def read_poses(root, name):
    labels = json.loads((root / f"labels/labels_2d_pose_stitched_coco/{name}.json").read_text())
    return labels, np.array([pose["keypoints"] for pose in labels["annotations"]]).reshape(-1, 17, 3)


def test_panoramas_have_the_quirks_of_the_release(jrdb_root):
    labels, joints = read_poses(jrdb_root, "walk")
    assert is_synthetic(jrdb_root)
    assert labels["images"][0]["width"] == 752 and "bbox" not in labels["annotations"][0]
    assert image_size(jrdb_root / "images" / labels["images"][0]["file_name"]) == (3760, 480)
    assert joints[..., 0].min() >= 0 and joints[..., 0].max() < 3760
    assert (np.ptp(joints[..., 0], axis=1) > 3000).mean() > 0.04
    assert set(joints[..., 2].ravel()) == {0, 1, 2}
    boxed = json.loads((jrdb_root / "labels/labels_2d_stitched/walk.json").read_text())["labels"]
    assert len(joints) < sum(map(len, boxed.values())) <= 12 * 20
    assert len(read_poses(jrdb_root, "mixed")[0]["images"]) == 3


def test_people_who_face_the_camera_have_their_right_on_its_left(jrdb_root):
    joints = read_poses(jrdb_root, "walk")[1]
    x = cylinder.unwrap_points(joints[..., :2], 3760)[..., 0]
    facing = joints[:, JRDB.index["left eye"], 2] > 0
    assert 0 < facing.mean() < 1
    assert np.array_equal(x[:, JRDB.index["right shoulder"]] < x[:, JRDB.index["left shoulder"]], facing)


def test_only_fresh_sequences_change_their_scene(jrdb_root):
    def change(name):
        first, second = (read_image(jrdb_root / f"images/image_stitched/{name}/00000{i}.jpg") for i in (0, 1))
        return (np.abs(first.astype(int) - second).max(axis=-1) > 8).mean()

    assert change("walk") < 0.1 < 0.5 < change("mixed")
