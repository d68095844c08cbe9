import json

import numpy as np
import pytest
from label_samples import coco, export, save, scene
from PIL import Image

from awapose_ext.errors import InputError
from awapose_ext.formats.coco import read_labels
from awapose_ext.poses import Poses
from awapose_ext.preparation.custom import prepare_custom
from awapose_ext.preparation.suspects import find_suspects
from awapose_ext.skeletons import Skeleton


@pytest.mark.parametrize(
    ("box", "message"),
    [
        ([0.5, 0.5, 0.4, 0.25], "look like x, y, width and height in fractions"),
        ([0.7, 0.625, 0.4, 0.25], "look like the centre, width and height in fractions"),
        ([50, 50, 40, 25], "look like x, y, width and height in per cent"),
        ([70, 50, 40, 20], "look like the centre, width and height in pixels"),
        ([50, 40, 90, 60], "look like two corners"),
        ([300, 300, 7, 7], r"3 of 3 boxes miss their keypoints or their photo \(p0.jpg.*Correct them"),
    ],
)
def test_boxes_in_another_convention(tmp_path, box, message):
    content = json.loads(export(tmp_path / "a.json").read_text())
    for annotation in content["annotations"]:
        annotation.update(bbox=box, keypoints=[51, 41, 2, 89, 43, 2, 55, 59, 2])
    with pytest.raises(InputError, match=message):
        prepare_custom([save(tmp_path / "a.json", content)], tmp_path / "out")


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_a_photo_that_is_cut_short(tmp_path, suffix):
    paths = [scene(tmp_path / f"p{n}.{suffix}", n) for n in range(3)]
    paths[1].write_bytes(paths[1].read_bytes()[:-400])
    with pytest.raises(InputError, match=rf"p1\.{suffix}: .*truncated"):
        prepare_custom([save(tmp_path / "a.json", coco([path.name for path in paths]))], tmp_path / "out")


def mice(count):
    """Seen from above, facing any way."""
    random = np.random.default_rng(0)
    z = (np.array([10, 6 + 3j, 6 - 3j, -12]) + random.normal(0, 0.5, (count, 4, 2)) @ [1, 1j]) * np.exp(
        7j * random.random((count, 1))
    )
    return np.stack([z.real + 50, z.imag + 40], axis=-1)


def test_swapped_sides_and_stray_points_are_listed(awapose, tmp_path):
    points, names = mice(30), ["nose", "left_ear", "right_ear", "tail"]
    points[7], points[20, 0] = points[7, [0, 2, 1, 3]], (95, 75)
    content = coco([scene(tmp_path / f"=p{n}.jpg", n).name for n in range(30)], names)
    for annotation, own in zip(content["annotations"], points, strict=True):
        annotation.update(bbox=None, keypoints=np.column_stack([own, [2] * 4]).ravel().tolist())
    text = awapose("prepare", "custom", save(tmp_path / "a.json", content), "--out", tmp_path / "out").stdout
    assert "=p7.jpg: left_ear and right_ear may be swapped" in text
    rows = [line.split(",") for line in (tmp_path / "out/suspects.csv").read_text().splitlines()[1:]]
    assert sorted(row[1] for row in rows) == ["'=p20.jpg", "'=p7.jpg"]
    assert Image.open(tmp_path / "out/labels.jpg").width > 1200


def test_sound_labels_rarely_raise_a_doubt():
    skeleton = Skeleton("mouse", tuple("nlrt"), (("l", "r"),))
    assert len(find_suspects(Poses.of(mice(500), 2, boxes=[30, 20, 70, 60]), skeleton)) <= 2


def test_half_of_the_swaps_among_real_labels_are_found(shared_data, tmp_path):
    labels = prepare_custom([shared_data / "livestock/annotations/sheep_val.json"], tmp_path).labels
    points, swapped = labels.poses.keypoints.copy(), set(range(0, 130, 13))
    points[list(swapped)] = points[list(swapped)][:, labels.skeleton.flip_indices]
    listed = {suspect.row for suspect in find_suspects(labels.poses.with_(keypoints=points), labels.skeleton)[:15]}
    assert (len(listed & swapped) >= 5, len(listed - swapped) <= 2) == (True, True)  # from the side, many look alike


@pytest.mark.parametrize(
    ("pattern", "photos", "points"),
    [
        ("dlc_project", 4, 18),
        ("split_folders/annotations/*", 3, 54),
        ("unknown_size/labels.json", 2, 36),
        ("odd_labels/text_ids.json", 3, 54),
        ("odd_labels/other_case.json", 3, 54),
        ("odd_labels/nan_for_unlabelled.json", 3, 53),
        ("odd_labels/CollectedData_Val.csv", 3, 8),
    ],
)
def test_reported_inputs(shared_data, tmp_path, pattern, photos, points):
    prepare_custom(sorted((shared_data / "reports").glob(pattern)), tmp_path)
    labels = read_labels(tmp_path / "all.json")
    assert (len(labels.photos), np.count_nonzero(labels.poses.scores)) == (photos, points)
