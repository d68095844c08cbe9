"""A prepared folder in use: its boxes, its skeleton, its photos, and preparing it again."""

import json
import shutil
from pathlib import Path

import pytest
from label_samples import NAMES, coco, export, photo, save
from mmdet.registry import DATASETS as DETECTION_DATASETS
from mmengine import Config
from mmpose.registry import DATASETS
from runners import STOCK_POSE, runner, scope

from awapose_ext import Predictor
from awapose_ext.errors import InputError
from awapose_ext.models.own_network import own_network
from awapose_ext.plugin.checkpoints import HEAD, read_checkpoint
from awapose_ext.preparation.custom import prepare_custom
from awapose_ext.preparation.prepared_set import PreparedSet
from awapose_ext.skeletons import Skeleton

WHOLE, GIVEN = [0, 0, 100, 80], [10, 10, 50, 40]


def dataset(folder, split="train"):
    config = Config.fromfile(folder / "config.py")
    config.merge_from_dict({"data.boxes": "auto"})
    settings = config[f"{split}_dataloader"].dataset
    with scope("mmpose"):
        return DATASETS.build(dict(settings, pipeline=[]))


def edit(path, change):
    change(content := json.loads(path.read_text()))
    return save(path, content)


def splits(folder, change_train=lambda content: None, change_test=lambda content: None):
    files = [export(folder / name / "labels.json") for name in ("train", "test")]
    prepare_custom([edit(files[0], change_train), edit(files[1], change_test)], folder / "out")
    return [dataset(folder / "out", split).get_data_info(0)["bbox"][0].tolist() for split in ("train", "test")]


def without_boxes(content):
    for annotation in content["annotations"]:
        del annotation["bbox"]


def test_whole_images_are_used_for_all_splits_or_for_none(tmp_path):
    def with_a_pair(content):
        without_boxes(content)
        content["annotations"].append(dict(content["annotations"][2], id=9))

    assert splits(tmp_path / "a", without_boxes, without_boxes) == [WHOLE, WHOLE]
    assert WHOLE not in splits(tmp_path / "b", without_boxes, with_a_pair)


def test_one_animal_without_a_box_does_not_cost_the_others_theirs(tmp_path):
    assert splits(tmp_path, change_test=lambda content: content["annotations"][2].pop("bbox")) == [GIVEN, GIVEN]


@pytest.mark.parametrize("keypoints", [{}, dict(keypoints=[]), dict(keypoints=[0] * 9)])
def test_a_detector_gets_animals_without_keypoints_and_ignores_crowds(tmp_path, keypoints):
    def add(content):
        for i, crowd in enumerate((0, 1)):
            box = [60, 5 + 40 * crowd, 30, 30]
            content["annotations"].append(dict(keypoints, id=9 + i, image_id=0, category_id=1, bbox=box, iscrowd=crowd))

    splits(tmp_path, change_test=add)
    with scope("mmdet"):
        found = DETECTION_DATASETS.build(
            dict(type="PreparedDetectionDataset", data=dict(root=str(tmp_path / "out")), split="test", test_mode=True)
        )
    instances = [(each["bbox"], each["ignore_flag"]) for each in found.get_data_info(0)["instances"]]
    assert instances == [(GIVEN, 0), ([60, 5, 90, 35], 0), ([60, 45, 90, 75], 1)]
    poses = dataset(tmp_path / "out", "test")
    assert [poses.get_data_info(i)["animals"] for i in range(len(poses))] == [3, 1, 1]


OWN = dict(keypoints=NAMES[::-1], sigmas=[0.3, 0.2, 0.1], edges=[["right_ear", "left_ear"]], flip_pairs=[])


def assert_own_skeleton(folder):
    data = dataset(folder)
    skeleton = Skeleton.from_dataset_meta(data.metainfo)
    assert skeleton.keypoints == tuple(NAMES) and skeleton.sigmas == pytest.approx([0.1, 0.2, 0.3])
    assert (skeleton.edges, skeleton.flip_pairs) == ((("right_ear", "left_ear"),), ())
    assert not data.get_data_info(0)["may_flip"] and not Config.fromfile(folder / "config.py").model.test_cfg.flip_test


def test_edits_to_the_skeleton_count_and_outlast_preparing_again(tmp_path):
    files, out = [export(tmp_path / "a.json")], tmp_path / "out"
    prepare_custom(files, out)
    assert dataset(out).get_data_info(0)["may_flip"]
    save(out / "skeleton.json", OWN)
    for _ in range(3):
        assert_own_skeleton(out)
        prepare_custom(files, out)
    save(out / "skeleton.json", dict(keypoints=["beak"]))
    with pytest.raises(InputError, match=r"skeleton\.json: its keypoints are not the labels'"):
        dataset(out)


def test_a_skeleton_file_can_be_given(awapose, tmp_path):
    command = ["prepare", "custom", export(tmp_path / "a.json"), "--out", tmp_path / "out", "--skeleton"]
    assert "'beak'" in awapose(*command, save(tmp_path / "b.json", dict(keypoints=["beak"])), ok=False).stderr
    assert "Flipping is off.\n" in awapose(*command, save(tmp_path / "s.json", OWN)).stdout
    assert_own_skeleton(tmp_path / "out")


@pytest.fixture
def project(tmp_path):
    start = save(tmp_path / "lab/models/start.pth", 0)
    prepare_custom([export(tmp_path / "lab/photos/a.json")], tmp_path / "lab/cats", init=str(start))
    return tmp_path / "lab"


@pytest.mark.parametrize("transport", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_project_uses_its_own_files(project, tmp_path, transport):
    transport(project, new := tmp_path / "elsewhere/lab 2")
    assert dataset(new / "cats").get_data_info(0)["img_path"].startswith(f"{new}/photos/")
    config = Config.fromfile(new / "cats/config.py")
    assert (config.data.root, config.init.checkpoint) == (f"{new}/cats", f"{new}/models/start.pth")
    assert "'/" not in (new / "cats/config.py").read_text()
    prepare_custom([export(new / "photos/a.json", 5)], new / "cats")


def test_a_folder_that_moved_alone_finds_its_photos_or_says_that_it_cannot(project, tmp_path):
    shutil.move(project / "cats", tmp_path / "cats")
    assert PreparedSet.open(tmp_path / "cats/all.json").folder == project / "photos"
    photo(tmp_path / "photos/p0.jpg", size=(80, 100))
    with pytest.raises(InputError, match=r"could be those in .* p0\.jpg differs"):
        dataset(tmp_path / "cats", "val"), dataset(tmp_path / "cats", "test"), dataset(tmp_path / "cats")
    for folder in (project, tmp_path):
        shutil.rmtree(folder / "photos")
    with pytest.raises(InputError, match=r"its photos are not in .*data\.images"):
        dataset(tmp_path / "cats")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", ["train.json", "all.json", "config.py"])
def test_a_file_that_prepare_did_not_write_is_kept(awapose, tmp_path, name):
    mine = save(tmp_path / "out" / name, coco(["x.jpg"])).read_bytes()
    command = ["prepare", "custom", export(tmp_path / "a.json"), "--out", tmp_path / "out"]
    assert f"{name}: exists" in awapose(*command, ok=False).stderr and contents(tmp_path / "out") == {name: mine}
    awapose(*command, "--overwrite")
    assert (tmp_path / "out" / name).read_bytes() != mine


def test_preparing_again_takes_more_labels_and_corrections_but_not_other_ones(tmp_path):
    first, second, out = export(tmp_path / "day1/a.json", 4), export(tmp_path / "day2/a.json"), tmp_path / "out"
    prepare_custom([first], out)
    before = contents(out)
    with pytest.raises(InputError, match="would lose 4 of its 4 photos"):
        prepare_custom([second], out)
    assert contents(out) == before
    assert len(prepare_custom([first, second], out).labels.photos) == 7
    assert len(prepare_custom([export(first, 3), second], out).labels.photos) == 6
    edit(out / "test.json", lambda content: content["annotations"].clear())
    with pytest.raises(InputError, match=r"test\.json: has been changed"):
        prepare_custom([first, second], out)


def test_every_edited_config_is_kept(tmp_path):
    files, out = [export(tmp_path / "a.json")], tmp_path / "out"
    for text in ("first", "second"):
        prepare_custom(files, out).config.write_text(text)
    for _ in range(2):
        prepare_custom(files, out)
    assert {name: text for name, text in contents(out).items() if ".bak" in name} == {
        "config.py.bak": b"first",
        "config.py.bak2": b"second",
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "rtmpose/coco/rtmpose-t_8xb256-420e_coco-256x192.py",
        "topdown_heatmap/coco/td-hm_rsn18_8xb32-210e_coco-256x192.py",
        "topdown_heatmap/coco/td-hm_cpm_8xb64-210e_coco-256x192.py",
        "topdown_heatmap/coco/td-hm_hrnet-w32_udp-regress-8xb64-210e_coco-256x192.py",
        "topdown_heatmap/coco/td-hm_ViTPose-small-simple_8xb64-210e_coco-256x192.py",
        "topdown_regression/coco/td-reg_mobilenetv2_rle-pretrained-8xb64-210e_coco-256x192.py",
    ],
)
def test_any_top_down_config_gives_the_network(tmp_path, name):
    file = STOCK_POSE / "body_2d_keypoint" / name
    prepared = prepare_custom([export(tmp_path / "a.json", 4)], tmp_path, model=lambda count: own_network(file, count))
    config = Config.fromfile(prepared.config)
    options = {f"{split}_dataloader.num_workers": 0 for split in ("train", "val")}
    config.merge_from_dict({**options, "train_cfg.max_epochs": 1, "model.backbone.init_cfg": None})
    config.work_dir = str(tmp_path / "run")
    runner(config).train()
    assert config.model.head.type == Config.fromfile(file).model.head.type
    assert Predictor(tmp_path / "run/epoch_1.pth").predict(tmp_path / "p0.jpg").keypoints.shape == (1, 3, 2)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("w32", "neither a config file nor one of"),
        pytest.param(
            STOCK_POSE / "body_2d_keypoint/rtmo/coco/rtmo-s_8xb32-600e_coco-640x640.py",
            "expected a top-down pose model",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_another_model_is_refused(awapose, tmp_path, model, message):
    command = ["prepare", "custom", export(tmp_path / "a.json"), "--out", tmp_path / "out", "--model", model]
    assert message in awapose(*command, ok=False).stderr and not (tmp_path / "out").exists()


def test_the_model_is_dinov2_unless_the_folder_has_another(tmp_path):
    def backbone(out, **options):
        return Config.fromfile(prepare_custom(files, tmp_path / out, **options).config).model.backbone.type

    files = [export(tmp_path / "a.json")]
    assert [backbone("a"), backbone("b", model="tiny"), backbone("b")] == ["DINOv2", "HRNet", "HRNet"]


def test_labels_without_boxes_train_on_crops_unless_their_keypoints_cannot_give_one(tmp_path):
    for names, boxes in ((NAMES, "labels"), (["nose"], "auto")):
        prepared = prepare_custom([edit(export(tmp_path / "a.json", names=names), without_boxes)], tmp_path / boxes)
        assert Config.fromfile(prepared.config).data.boxes == boxes


def test_photos_of_several_animals_also_get_a_detector(awapose, tmp_path):
    command = ["prepare", "custom", labels := export(tmp_path / "a.json"), "--out", tmp_path / "out"]
    assert "mmdet" not in awapose(*command).stdout and not (tmp_path / "out/detector.py").exists()
    edit(labels, lambda content: content["annotations"].append(dict(content["annotations"][0], id=9)))
    assert f"mim train mmdet {tmp_path}/out/detector.py" in awapose(*command).stdout
    assert Config.fromfile(tmp_path / "out/detector.py").train_dataloader.dataset.data.root == str(tmp_path / "out")


@pytest.mark.slow
def test_with_init_the_network_is_the_checkpoints(awapose, tmp_path):
    start = Path(__file__).parents[1] / "fixtures/project-0.1.0/cats/run/epoch_80.pth"
    labels = export(tmp_path / "a.json", names=[*NAMES, "tail"])
    awapose("prepare", "custom", labels, "--out", tmp_path, "--init", start)
    config = Config.fromfile(tmp_path / "config.py")
    assert (config.codec.input_size, config.optim_wrapper.optimizer.type) == ((64, 64), "AdamW")
    config.merge_from_dict({"train_cfg.max_epochs": 1, "optim_wrapper.optimizer.lr": 0, "work_dir": str(tmp_path)})
    rows = runner(config).train().head.final_layer.bias
    assert len(rows) == 4 and rows[:3].tolist() == read_checkpoint(start)["state_dict"][HEAD[1]].tolist()
