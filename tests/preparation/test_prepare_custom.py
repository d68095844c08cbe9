import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from label_samples import NAMES, altered, coco, export, photo, result_or_refusal, save
from mmengine import Config

from awapose_ext.errors import InputError
from awapose_ext.formats.coco import read_labels
from awapose_ext.formats.correspondence_file import write_table
from awapose_ext.formats.skeleton_file import read_skeleton
from awapose_ext.preparation.custom import prepare_custom
from awapose_ext.skeletons import Skeleton
from awapose_ext.skeletons.sides import infer_pairs


def counts(prepared):
    return [len(ids) for ids in prepared.split.values()]


@pytest.mark.parametrize(
    "pairs",
    [
        "leftear:rightear",
        "Left Eye:Right Eye earLeft:earRight",
        "l_fore_foot:r_fore_foot ear.L:ear.R LHip:RHip",
        "fl1:fr1 fl2:fr2 bl1:br1",
        "paw1LH_top:paw4RH_top paw2LF_top:paw3RF_top paw1LH_bot:paw4RH_bot",
        "leye:reye kneel:kneer",
    ],
)
def test_pairs_are_inferred(pairs):
    expected = tuple(tuple(pair.split(":")) for pair in pairs.replace(" Eye", "-Eye").split())
    names = ["lip", "rump", "tail", "ear", "F", *(name for pair in expected for name in pair[::-1])]
    assert infer_pairs(names) == (expected, [])


@given(st.lists(st.lists(st.sampled_from(["l", "R", "r", "left", "Right", "F", "_", "1", "eye"])).map("".join)))
def test_inferred_pairs_always_make_a_skeleton(names):
    names = tuple(dict.fromkeys(["nose", *names]))
    flips = Skeleton("any", names, infer_pairs(names)[0]).flip_indices
    assert [flips[i] for i in flips] == list(range(len(names)))


@pytest.mark.parametrize(
    ("names", "options", "pairs", "message"),
    [
        (NAMES, [], 1, "Flipping is on"),
        (NAMES, ["--no-flip"], 0, "Flipping is off."),
        ([*NAMES, "left_eye"], [], 0, "Flipping is off: the names show no counterpart of left_eye"),
        (["ear:1", "ear:2"], [], 0, "Flipping is off: the names show no left or right"),
        (["ear:1", "ear:2"], ["--flip-pairs", "ear:1:ear:2"], 1, "Flipping is on"),
    ],
)
def test_flipping(awapose, tmp_path, names, options, pairs, message):
    result = awapose("prepare", "custom", export(tmp_path / "a.json", 2, names=names), "--out", tmp_path, *options)
    assert message in result.stdout
    assert "only 2 photos" in result.stderr
    assert len(read_skeleton(tmp_path / "skeleton.json").flip_pairs) == pairs
    assert Config.fromfile(tmp_path / "config.py").model.test_cfg.flip_test == bool(pairs)


def test_roboflows_folders_keep_their_split_and_get_new_ids(tmp_path):
    sizes = dict(train=4, valid=3, test=2)
    files = [export(tmp_path / name / "_annotations.coco.json", count) for name, count in sizes.items()]
    assert counts(prepare_custom(files, tmp_path / "out")) == [4, 3, 2]
    val, everything = (read_labels(tmp_path / f"out/{name}.json") for name in ("val", "all"))
    assert [p.file_name for p in val.photos.values()] == ["valid/p0.jpg", "valid/p1.jpg", "valid/p2.jpg"]
    assert (val.image_root, val.info.folds) == (tmp_path, "given")
    assert everything.poses.ids.tolist() == everything.poses.image_ids.tolist() == list(range(1, 10))


def test_cvats_layout_is_split_at_random(tmp_path):
    file = export(tmp_path / "annotations/person_keypoints_default.json", 40, tmp_path / "images/default")
    prepared = prepare_custom([file], tmp_path / "out")
    assert counts(prepared) == [31, 2, 7]
    assert prepared.labels.image_root == tmp_path / "images/default"
    assert prepared.split != prepare_custom([file], tmp_path / "other", seed=1).split


@pytest.mark.parametrize(("name", "expected"), [("cats_train", [19, 1, 0]), ("cats_test", [16, 1, 3])])
def test_a_partial_split_is_completed(tmp_path, name, expected):
    assert counts(prepare_custom([export(tmp_path / f"{name}.json", 20)], tmp_path / "out")) == expected


def test_augmented_copies_stay_together(tmp_path):
    names = [photo(tmp_path / f"p{n}_jpg.rf.{copy}.jpg").name for n in range(10) for copy in "abc"]
    prepared = prepare_custom([save(tmp_path / "a.json", coco(names))], tmp_path / "out")
    assert counts(prepared) == [24, 3, 3]
    assert len({prepared.labels.photos[i].file_name[:2] for i in prepared.split["val"]}) == 1


def test_files_are_joined_by_keypoint_name(tmp_path):
    files = [export(tmp_path / "a.json", 1), export(tmp_path / "b.json", 1, prefix="q", names=NAMES[::-1])]
    assert prepare_custom(files, tmp_path / "out").labels.poses.keypoints[:, 0, 0].tolist() == [20, 30]
    with pytest.raises(InputError, match="other keypoints"):
        prepare_custom([files[0], export(tmp_path / "c.json", names=["beak"])], tmp_path / "out")


def test_boxes_are_derived_for_deeplabcut(tmp_path):
    folder = tmp_path / "labeled-data/v1"
    rows = [f"D:\\mice\\labeled-data\\v1\\{photo(folder / name).name},20,30,80,40" for name in ("a.png", "b.png")]
    (folder / "CollectedData.csv").write_text("\n".join(["bodyparts,a,a,b,b", "coords,x,y,x,y", *rows]))
    labels = prepare_custom([folder / "CollectedData.csv"], tmp_path / "out").labels
    assert (labels.info.boxes, labels.poses.boxes[0].tolist()) == ("derived", [11, 21, 89, 49])


@pytest.mark.parametrize(("size", "pixels"), [((100, 80), "stored"), ((80, 100), "upright")])
def test_recorded_sizes_tell_how_rotated_photos_were_labelled(tmp_path, size, pixels):
    names = [photo(tmp_path / name, orientation=6).name for name in ("a.jpg", "b.jpg")]
    labels = prepare_custom([save(tmp_path / "a.json", coco(names, size=size))], tmp_path / "out").labels
    assert (labels.info.pixels, labels.photos[1].width) == (pixels, size[0])


def test_an_upside_down_photo_needs_the_users_word(tmp_path):
    file = export(tmp_path / "a.json")
    photo(tmp_path / "p1.jpg", orientation=3)
    with pytest.raises(InputError, match=r"p1\.jpg.*--pixels"):
        prepare_custom([file], tmp_path / "out")
    assert prepare_custom([file], tmp_path / "out", pixels="stored").labels.info.pixels == "stored"


def test_what_is_left_out_is_counted(tmp_path):
    content = json.loads(export(tmp_path / "a.json", 5).read_text())
    content["annotations"][0]["keypoints"][0] = 900
    content["annotations"][1]["keypoints"] = [0] * 9
    (tmp_path / "p2.jpg").unlink()
    prepared = prepare_custom([save(tmp_path / "a.json", content)], tmp_path / "out", skip_missing=True)
    assert prepared.left_out == {
        "photos without keypoints": ["p1.jpg"],
        "photos missing from disk": ["p2.jpg"],
        "points far outside their photo": ["nose at (900, 15) in p0.jpg"],
    }
    assert prepared.labels.poses.scores.tolist() == [[0, 2, 2], [2, 2, 2], [2, 2, 2]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (lambda d: [export(d / "train.json"), export(d / "val.json")], "one split only"),
        (lambda d: [export(d / "a.json", size=(200, 160))], "is 100 x 80 pixels, but was labelled at 200 x 160"),
        (lambda d: [export(d / "a.json", names=list("abcdefghijklmnopqrstuvwxyz"))], "far outside"),
        (lambda d: [export(d / "a.json", 1)], "need a labelled photo each"),
        (lambda d: [export(d / "a.json", folder=d / "elsewhere")], "3 of 3 labelled photos are missing.*--images$"),
        (lambda d: [export(d / "out/train.json")], "is an input"),
        (lambda d: [save(d / "labels.mat", 0)], "expected COCO"),
    ],
)
def test_refusals(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        prepare_custom(files(tmp_path), tmp_path / "out")
    assert not (tmp_path / "out/config.py").exists()


def test_paths_stay_text_in_the_config(tmp_path):
    out = tmp_path / 'it\'s {{ fileDirname }} {{$HOME:x}} "é"\nimport os'
    checkpoint, table = save(out / "{{_base_.a}}.pth", 0), out / "table.json"
    write_table(table, dict(nose=("nose",)))
    prepared = prepare_custom([export(tmp_path / "a.json")], out, init=str(checkpoint), table=table)
    config = Config.fromfile(prepared.config, import_custom_modules=False)
    assert (config.data.root, config.init.checkpoint, config.init.table) == (str(out), str(checkpoint), str(table))
    assert config.model.head.out_channels == len(NAMES)


@given(altered(coco(["p0.jpg", "p1.jpg", "p2.jpg"])))
def test_any_labels_give_a_result_or_a_refusal(tmp_path, content):
    files = [save(export(tmp_path / "a.json"), content)]
    result_or_refusal(prepare_custom, files, tmp_path / "out", skip_missing=True, overwrite=True)


@pytest.mark.parametrize(("pattern", "expected"), [("sheep_*.json", [462, 131, 66]), ("cattle_A.json", [165, 19, 22])])
def test_real_livestock(shared_data, tmp_path, pattern, expected):
    prepared = prepare_custom(sorted((shared_data / "livestock/annotations").glob(pattern)), tmp_path)
    assert counts(prepared) == expected
    assert prepared.labels.skeleton.flip_indices[9:] == [11, 12, 9, 10, 13, 16, 17, 14, 15]


@pytest.mark.parametrize(
    ("name", "keypoints", "pairs"),
    [
        ("roboflow_cattle/_annotations.coco.json", 18, 4),
        ("dlc_openfield/labeled-data/m4s1/CollectedData_Pranav.csv", 4, 1),
        ("dlc_mirror_mouse/CollectedData.csv", 17, 4),
    ],
)
def test_real_exports(awapose, shared_data, tmp_path, name, keypoints, pairs):
    command = ("prepare", "custom", shared_data / "labels" / name, "--out", tmp_path)
    assert "--skip-missing" in awapose(*command, ok=False).stderr
    awapose(*command, "--skip-missing")
    labels = read_labels(tmp_path / "all.json")
    assert (len(labels.photos), len(labels.skeleton), len(labels.skeleton.flip_pairs)) == (2, keypoints, pairs)
    assert all((labels.image_root / photo.file_name).is_file() for photo in labels.photos.values())
