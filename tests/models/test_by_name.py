"""Models by name: the zoo's from a server of our own, and DETR with its real weights from the hub."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from mmengine.config import Config
from mmpose.apis import init_model
from runners import scope

from awapose_ext import Predictor
from awapose_ext.cli.main import main
from awapose_ext.errors import InputError
from awapose_ext.formats import model_index
from awapose_ext.formats.coco import read_labels
from awapose_ext.formats.images import read_image
from awapose_ext.formats.poses_file import read_predictions
from awapose_ext.geometry import boxes, cylinder
from awapose_ext.models.hub_detector import DETR
from awapose_ext.models.loading import load_detector
from awapose_ext.options import Effort
from awapose_ext.plugin import hub, zoo
from awapose_ext.skeletons import AP10K, AWA, JRDB
from awapose_ext.tracking.selection import select_boxes

CPU = torch.device("cpu")


def test_names_resolve_through_the_index_and_files_come_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "rtmpose-m_simcc-ap10k" in model_index.resolve("Animal") and "body7" in model_index.resolve("human")
    assert "hrnet_w48_ap10k" in model_index.resolve("td-hm_hrnet-w48_8xb64-210e_ap10k-256x256")
    assert "rtmdet_tiny" in model_index.resolve("rtmdet_tiny_8xb32-300e_coco", "mmdet")
    (tmp_path / "animal").touch()
    assert [model_index.resolve(name) for name in ("animal", "a.pth", "runs/human")] == [
        "animal",
        "a.pth",
        "runs/human",
    ]
    with pytest.raises(InputError, match=r"humen: no such file, and no model .* did you mean human"):
        model_index.resolve("humen")


@pytest.mark.slow
def test_an_animal_is_found_and_posed_without_training(server, shared_data, tmp_path, monkeypatch, capsys):
    entry = next(model for model in model_index.zoo_models("mmpose") if "animal" in model.aliases)
    with scope("mmpose"):
        state = init_model(Config(zoo.zoo_config(entry)), device="cpu").state_dict()
    torch.save(dict(state_dict=state), published := tmp_path / entry.file_name)
    monkeypatch.setattr(model_index, "zoo_models", lambda _: [replace(entry, url=f"{server}/{entry.file_name}")])
    labels = read_labels(shared_data / "livestock/annotations/cattle_A.json")
    photo = shared_data / "livestock/images" / labels.photos[labels.poses.image_ids[0]].file_name
    command = ["predict", str(photo), "--pose", "animal", "--detector", "animals", "--threshold", "0", "--out"]
    assert main([*command, str(tmp_path / "out")]) == 0
    printed = capsys.readouterr().err
    assert f"Downloading {server}" in printed and "classes: bird, cat, dog" in printed
    found = read_predictions(tmp_path / "out/poses.json")
    assert found.skeleton == AP10K and cylinder.iou(found.poses.boxes, labels.poses.boxes[0], None).max() > 0.8
    published.unlink()
    assert Predictor("animal").skeleton == AP10K
    assert main(["transfer", "animal", "--to", "awa", "--out", str(tmp_path / "awa.pth")]) == 0


@pytest.mark.slow
def test_people_are_found_once_across_the_seam(shared_data):
    detector = load_detector("people", None, "auto", CPU, JRDB)
    rgb = read_image(min((shared_data / "jrdb/images/image_stitched").rglob("*.jpg")))
    found = select_boxes(detector(rgb, True), 0.6, 3760)[:, :4]
    person = found[[boxes.areas(found).argmax()]]
    dx = -round(boxes.centres(person)[0, 0])
    turned = select_boxes(detector(cylinder.shift_image(rgb, dx), True), 0.3, 3760)[:, :4]
    (same,) = turned[cylinder.iou(turned, cylinder.shift_boxes(person, dx, 3760), 3760) > 0.6]
    assert same[2] > 3760 and len(found) >= 3


@pytest.mark.slow
def test_the_hub_detectors_fast_paths_give_the_plain_boxes(shared_data):
    photos = [read_image(path) for path in sorted((shared_data / "livestock/images/sheep_test").iterdir())[:60:20]]
    plain, fast = (load_detector("animals", None, backend, CPU, AWA) for backend in ("reference", "auto"))
    for rgb, effort in zip(photos, Effort, strict=True):
        fast.settle(effort, None)
        expected, found = (max(detector(rgb, False), key=lambda box: box[4]) for detector in (plain, fast))
        assert cylinder.iou(found[:4], expected[:4], None) > 0.97 and abs(found[4] - expected[4]) < 0.02
    assert [type(run).__name__ for run in fast.engine.prepared.values()] == ["OpenVINO"]


@pytest.mark.slow
def test_a_folder_with_the_hubs_files_serves_in_its_place(tmp_path):
    with pytest.raises(InputError, match=r"has no config\.json"):
        load_detector(str(tmp_path), None, "auto", CPU, AWA)
    for name in ("config.json", hub.WEIGHTS):
        shutil.copy(hub.hub_file(DETR, name, ""), tmp_path)
    own, named = (load_detector(source, None, "reference", CPU, AWA, ["dog"]) for source in (str(tmp_path), "animals"))
    assert own.identity() == named.identity() and np.array(own.classes)[own.wanted].tolist() == ["dog"]
