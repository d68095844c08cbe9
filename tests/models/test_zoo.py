"""A sample of tools/zoo_sweep.py, and how a published checkpoint is recognised."""

import shutil

import numpy as np
import pytest
import torch
import zoo_sweep
from mmengine.config import Config
from mmpose.apis import init_model
from runners import quick, runner, scope

from awapose_ext import Predictor
from awapose_ext.compat.downloads import content_hash
from awapose_ext.errors import InputError
from awapose_ext.formats.model_index import ZooModel, zoo_models
from awapose_ext.models import building
from awapose_ext.plugin import zoo
from awapose_ext.plugin.checkpoints import HEAD, read_checkpoint, skeleton_of, write_checkpoint
from awapose_ext.shipped import CONFIGS
from awapose_ext.skeletons import AP10K, AWA, COCO

RTMPOSE = zoo_sweep.by_config("mmpose", "rtmpose-t_8xb256-420e_coco-256x192")
VITPOSE = "td-hm_ViTPose-small-simple_8xb64-210e_coco-256x192"


def random_model(entry):
    with scope("mmpose"):
        return init_model(Config(zoo.zoo_config(entry)), device="cpu")


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "td-hm_hrnet-w32_udp-regress-8xb64-210e_coco-256x192",
        "cspnext-tiny_udp_8xb256-210e_aic-coco-256x192",  # gives 17 of its 19 keypoints
        "ipr_res50_debias-8xb64-210e_coco-256x256",  # the index misspells its config
        "td-hm_mobilenetv2_8xb64-210e_mpii-256x256",
        "td-hm_rsn18_8xb32-210e_coco-256x192",
        "td-reg_mobilenetv2_rle-pretrained-8xb64-210e_coco-256x192",
        VITPOSE,
    ],
)
def test_a_pose_model_without_a_config_gives_stocks_results(name, tmp_path):
    assert zoo_sweep.check_pose_model(zoo_sweep.by_config("mmpose", name), tmp_path, prepare=False) == "torch"


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "rtmdet_tiny_8xb32-300e_coco",
        "yolox_tiny_8xb8-300e_coco",
        "ssdlite_mobilenetv2-scratch_8xb24-600e_coco",
        "centernet_r18_8xb16-crop512-140e_coco",
    ],
)
def test_a_detector_without_a_config_gives_stocks_boxes_and_keeps_a_panoramas_shape(name, tmp_path):
    assert zoo_sweep.check_detector(zoo_sweep.by_config("mmdet", name), tmp_path, prepare=False) == "torch"


def test_the_indexs_config_comes_before_an_outdated_one_inside(server, tmp_path):
    model = random_model(RTMPOSE)
    checkpoint = dict(
        meta=dict(cfg=model.cfg.pretty_text.replace("RTMCCHead", "RTMHead")), state_dict=model.state_dict()
    )
    torch.save(checkpoint, tmp_path / RTMPOSE.file_name)
    predictor = Predictor(f"{server}/{RTMPOSE.file_name}?download=1")
    assert predictor.skeleton.same_keypoints(COCO) and len(predictor.predict(zoo_sweep.RGB)) == 1
    write_checkpoint(tmp_path / RTMPOSE.file_name, checkpoint)
    with pytest.raises(InputError, match="RTMHead"):  # a file that we wrote is not the zoo's, whatever its name
        Predictor(tmp_path / RTMPOSE.file_name)


def test_a_renamed_file_is_known_by_its_hash(tmp_path, monkeypatch):
    (path := tmp_path / "best.pth").write_bytes(b"weights")
    assert zoo.recognise("mmpose", path) is None
    entry = ZooModel("a", f"https://example.org/a-{content_hash(path)}_20200101.pth", RTMPOSE.config)
    monkeypatch.setattr(zoo, "zoo_models", lambda package: (RTMPOSE, entry))
    assert zoo.recognise("mmpose", path) == entry


def test_skeletons_come_from_the_index_and_not_from_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "configs/_base_/datasets").mkdir(parents=True)
    (tmp_path / "configs/_base_/datasets/locust.py").write_text("raise SystemExit('ran')")
    urls = {model.name: model.url for model in zoo_models("mmpose")}
    names = ("td-hm_hrnet-w48_8xb64-210e_ap10k-256x256", "td-hm_res50_8xb64-210e_locust-160x160")
    animal, locust = (skeleton_of(dict(meta={}), urls[name]) for name in names)
    assert animal == AP10K and (locust.name, len(locust)) == ("locust", 35)


def test_vitpose_says_what_to_install(tmp_path, monkeypatch):
    torch.save(dict(a=torch.zeros(1)), path := tmp_path / zoo_sweep.by_config("mmpose", VITPOSE).file_name)
    monkeypatch.setattr(building, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install mmpretrain==1\.2\.0"):
        Predictor(path)


@pytest.mark.slow
def test_a_vitpose_that_a_user_trained_loads_by_its_own_config(tmp_path):
    model = random_model(zoo_sweep.by_config("mmpose", VITPOSE))
    for kind in ("VisionTransformer", "TIMMBackbone"):
        meta = dict(cfg=model.cfg.pretty_text.replace("VisionTransformer", kind), dataset_meta=model.dataset_meta)
        torch.save(dict(meta=meta, state_dict=model.state_dict()), tmp_path / f"{kind}.pth")
    assert len(Predictor(tmp_path / "VisionTransformer.pth").predict(zoo_sweep.RGB)) == 1
    with pytest.raises(InputError, match="not a component"):
        Predictor(tmp_path / "TIMMBackbone.pth")


@pytest.mark.slow
def test_training_and_transfer_start_from_a_published_file_that_names_no_keypoints(awapose, awa_root, tmp_path):
    entry = zoo_sweep.by_config("mmpose", "td-hm_res50_8xb64-210e_ap10k-256x256")
    state = random_model(entry).state_dict()
    torch.save(dict(state_dict=state), path := tmp_path / entry.file_name)
    nose = state[HEAD[0]][AP10K.index["Nose"]]

    # The backbone is swapped in one line.
    shutil.copytree(CONFIGS, tmp_path / "configs")
    recipe = tmp_path / "configs/awa/hrnet-tiny.py"
    recipe.write_text(recipe.read_text().replace("models/hrnet-tiny.py", "models/resnet-50.py"))
    model = runner(quick(recipe, awa_root, tmp_path / "run", init__checkpoint=str(path))).train()
    assert torch.equal(model.state_dict()[HEAD[0]][AWA.index["nose"]], nose)

    awapose("transfer", path, "--to", "awa", "--out", tmp_path / "awa.pth")
    assert torch.equal(read_checkpoint(tmp_path / "awa.pth")["state_dict"][HEAD[0]][AWA.index["nose"]], nose)
    assert np.shape(Predictor(tmp_path / "awa.pth").predict(zoo_sweep.RGB).scores) == (1, 39)
