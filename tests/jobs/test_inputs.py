import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from awapose_ext.errors import InputError
from awapose_ext.jobs.inputs import plan_outputs


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def test_folders_are_searched_in_order_without_litter(tmp_path):
    litter = [".DS_Store", "._f2.jpg", "Thumbs.db", "__MACOSX/a.jpg", "@eaDir/a.jpg", ".cache/a.png", "notes.txt"]
    folder = touch(tmp_path / "in", "f10.JPG", "f2.jpg", "größe/熊.Png", "clip.MOV", *litter)
    (folder / "loop").symlink_to(folder)
    plan = plan_outputs([folder, folder / "f2.jpg", folder / "._f2.jpg"], tmp_path / "out")
    assert [(image.id, image.name) for image in plan.images] == [(1, "f2.jpg"), (2, "f10.JPG"), (3, "größe/熊.Png")]
    assert [video.files.csv for video in plan.videos] == [tmp_path / "out/clip.csv"]
    assert (plan.image_root, plan.failures) == (str(folder), [])


def test_same_stems_get_different_results(tmp_path):
    videos = ["a.mp4", "a.mov", "d1/cam.mp4", "d2/cam.mp4", "d2/only.avi", "Poses.mp4"]
    plan = plan_outputs([touch(tmp_path / "in", "a.jpg", "a.png", "d1/a.jpg", *videos)], tmp_path, draw=True)
    assert [image.drawn for image in plan.images] == [
        tmp_path / "drawn" / name for name in ("a_jpg.jpg", "a_png.jpg", "d1/a.jpg")
    ]
    assert [video.files.json.stem for video in plan.videos] == [
        "Poses_mp4",
        "a_mov",
        "a_mp4",
        "d1_cam",
        "d2_cam",
        "only",
    ]


@given(
    st.sets(
        st.from_regex(r"(a/|A/)?(a|A|a_a|a_mp4|a_jpg|a_mp4_1|poses|x{245})\.(mp4|MP4|jpg|png)", fullmatch=True),
        min_size=1,
    )
)
def test_results_never_collide(tmp_path, names):
    folder = touch(Path(tempfile.mkdtemp(dir=tmp_path)), *names)
    plan = plan_outputs([folder], folder, draw=True)
    results = [plan.poses_json, *(v.files.json for v in plan.videos), *(i.drawn for i in plan.images)]
    results += [video.files.drawn for video in plan.videos]
    assert len(plan.images) + len(plan.videos) == len(names)
    assert len({str(path).casefold() for path in results}) == len(results)
    touch(folder, *results)


def test_a_name_that_is_not_utf8(tmp_path):
    plan = plan_outputs([touch(tmp_path, os.fsdecode(b"b\xe4r.jpg"))], tmp_path)
    assert plan.images[0].name == "b\\xe4r.jpg"


@pytest.mark.parametrize("out", [".", "results"])
def test_overlays_inside_the_input_folder_are_not_inputs_of_later_runs(tmp_path, out):
    first = plan_outputs([touch(tmp_path, "a.jpg")], tmp_path / out, draw=True)
    with first.outputs.writing():
        first.images[0].drawn.touch()
    assert plan_outputs([tmp_path], tmp_path / out, draw=True) == first
    assert len(plan_outputs([tmp_path], tmp_path / "other").images) == 1


def test_inputs_are_never_overwritten(tmp_path):
    touch(tmp_path, "a.jpg", "drawn/a.jpg", "poses.json")
    with pytest.raises(InputError, match=r"drawn/a\.jpg: is an input"):
        plan_outputs([tmp_path], tmp_path, draw=True)
    with pytest.raises(InputError, match=r"poses\.json: is an input"):
        plan_outputs([tmp_path], tmp_path, protected=[tmp_path / "poses.json"])


def test_what_cannot_be_used_is_named(tmp_path):
    touch(tmp_path, "phone/a.HEIC", "b.jpg")
    with pytest.raises(InputError, match=r"phone: no images .* found only 1 \.heic"):
        plan_outputs([tmp_path / "phone"], tmp_path / "out")
    with pytest.raises(InputError, match="typo: no such file"):
        plan_outputs([tmp_path / "b.jpg", tmp_path / "typo"], tmp_path / "out")
    with pytest.raises(InputError, match="cannot be written to"):
        plan_outputs([tmp_path / "b.jpg"], tmp_path / "b.jpg/out")
    assert not (tmp_path / "out").exists()
    assert "a.HEIC" in plan_outputs([tmp_path / "b.jpg", tmp_path / "phone/a.HEIC"], tmp_path / "out").failures[0]
