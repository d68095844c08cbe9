import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from label_samples import coco, save, scene
from PIL import Image

from awapose_ext.preparation.custom import prepare_custom
from awapose_ext.preparation.custom_split import Member, split_photos


def members(photos, earlier=()):
    """From each photo's source and video."""
    earlier = [*earlier, *[None] * len(photos)]
    return [Member(f"p{n}", source, video, None, earlier[n]) for n, (source, video) in enumerate(photos)]


@given(
    st.lists(st.integers(0, 40), min_size=3, max_size=80),
    st.lists(st.integers(1, 80), max_size=4),
    st.booleans(),
    st.integers(0, 9),
)
def test_adding_labels_moves_no_photo_and_splits_no_group(groups, rounds, in_videos, seed):
    firsts = [100, 101, 102, 103, 104]
    photos, splits = [("", f"v{group}") if in_videos else (f"s{group}", "") for group in firsts + groups], []
    for count in sorted({*rounds, len(groups)}):
        before, splits = splits, split_photos(members(photos[: 5 + count], splits), [], seed).splits
        assert splits[: len(before)] == before
        assert len(set(zip(photos, splits, strict=False))) == len(set(photos[: 5 + count]))
        assert {"train", "val"} <= set(splits)


@given(st.integers(100, 300), st.booleans(), st.integers(0, 99))
def test_in_a_new_folder_the_other_photos_do_not_matter(count, in_videos, seed):
    photos = [("", f"v{n % 100}" * in_videos) for n in range(400)]
    everything = split_photos(members(photos), [], seed)
    assert split_photos(members(photos[:count]), [], seed).splits == everything.splits[:count]
    assert everything.kind == ("videos" if in_videos else "random")
    assert 0.6 < everything.splits.count("train") / 400 < 0.95


def labelled(folder, seeds, name="labels.json", path="p{}.jpg"):
    return save(
        folder / name,
        coco([str(scene(folder / path.format(seed, seed % 6), seed).relative_to(folder)) for seed in seeds]),
    )


def splits(prepared):
    return {prepared.labels.photos[i].pixel_hash: name for name, ids in prepared.split.items() for i in ids}


def test_a_photo_keeps_its_split_for_good(tmp_path):
    first = splits(prepare_custom([labelled(tmp_path / "a", range(30))], tmp_path / "out"))
    prepare_custom([labelled(tmp_path / "a", range(20, 50))], tmp_path / "out", seed=1)
    shutil.rmtree(tmp_path / "a")
    renamed = labelled(tmp_path / "b", range(60), "train.json", "other{}.jpg")
    last = prepare_custom([renamed], tmp_path / "out", seed=2)
    assert (first.items() <= splits(last).items(), last.kept) == (True, 50)


@pytest.mark.slow
def test_whole_videos_are_held_out(awapose, tmp_path):
    file = labelled(tmp_path, range(36), path="labeled-data/v{1}/img{0}.jpg")
    assert "whole videos held out" in awapose("prepare", "custom", file, "--out", tmp_path / "out").stdout
    images = [json.loads((tmp_path / f"out/{name}.json").read_text())["images"] for name in ("train", "val", "test")]
    videos = [{image["video"] for image in own} for own in images]
    assert (sum(map(len, videos)), all(videos)) == (6, True)


def copies(folder, names, label_file):
    """Each one brighter and more compressed, and labelled a little differently."""
    for name in names:
        Image.open(folder / name).point(lambda value: value * 0.9 + 20).save(folder / f"copy_{name}", quality=60)
    return save(folder / label_file, coco([f"copy_{name}" for name in reversed(names)]))


def test_near_duplicates_stay_on_one_side(tmp_path):
    files = [labelled(tmp_path, range(40)), copies(tmp_path, [f"p{n}.jpg" for n in range(40)], "copies.json")]
    prepared = prepare_custom(files, tmp_path / "out")
    sides = {
        (prepared.labels.photos[i].file_name.removeprefix("copy_"), name)
        for name, ids in prepared.split.items()
        for i in ids
    }
    assert (len(sides), prepared.leaks) == (40, [])


@pytest.mark.slow
def test_duplicates_across_a_given_split_are_counted(awapose, tmp_path):
    files = [labelled(tmp_path, range(20), "train.json"), labelled(tmp_path, range(20, 24), "val.json")]
    files.append(copies(tmp_path, ["p1.jpg", "p2.jpg", "p3.jpg"], "test.json"))
    text = awapose("prepare", "custom", *files, "--out", tmp_path / "out").stdout
    assert "20 train, 4 val, 3 test" in text
    assert "3 validation or test photos have a duplicate" in text


@pytest.mark.parametrize(("step", "leak"), [(0, True), (2, False)])
def test_a_fixed_camera_makes_duplicates_only_while_the_animal_rests(tmp_path, step, leak):
    content = coco([f"f{n}.png" for n in range(20)])
    for n, annotation in enumerate(content["annotations"]):
        pixels, x = np.array(Image.open(scene(tmp_path / "pen.png", 0))), 2 * step * n + 5
        pixels[40:46, x : x + 6] = 255 - n
        Image.fromarray(pixels).save(tmp_path / f"f{n}.png")
        annotation.update(bbox=[x, 40, 6, 6], keypoints=[x, 40, 2, x + 6, 40, 2, x + 3, 46, 2])
    prepared = prepare_custom([save(tmp_path / "a.json", content)], tmp_path / "out")
    assert (bool(prepared.leaks), bool(prepared.split["test"])) == (leak, not leak)
