"""Stock models of several families, the AwA-Pose authors' layouts, and checkpoints that try to run code."""

import contextlib
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmdet.apis import inference_detector, init_detector
from mmengine.config import Config
from mmpose.apis import inference_topdown, init_model
from mmpose.registry import MODELS
from random_weights import calibrate
from runners import STOCK_DETECTION, STOCK_POSE, config, scope, source_checkpoint

from awapose_ext import Predictor
from awapose_ext.errors import InputError
from awapose_ext.formats.config_text import parse_config
from awapose_ext.models.detector import Detector, classes_for
from awapose_ext.plugin.checkpoints import read_checkpoint, skeleton_of
from awapose_ext.skeletons import AWA, COCO, JRDB

RGB = np.random.default_rng(0).integers(0, 255, (30, 40, 3), np.uint8).repeat(8, 0).repeat(8, 1)
BOXES = np.array([[20, 30, 200, 220], [150, 10, 330, 100]], np.float32)
CPU = torch.device("cpu")


def save(model, path, text, meta):
    calibrate(model, (256, 192))
    torch.save(dict(state_dict=model.state_dict(), meta=dict(meta, cfg=text)), path)


@pytest.mark.parametrize(
    "name",
    [
        "topdown_heatmap/coco/td-hm_res50_dark-8xb64-210e_coco-256x192.py",
        "rtmpose/coco/rtmpose-t_8xb256-420e_coco-256x192.py",
    ],
)
@pytest.mark.slow
def test_stock_pose_models_give_stock_results(name, tmp_path):
    torch.manual_seed(0)
    model = init_model(STOCK_POSE / "body_2d_keypoint" / name, device="cpu")
    save(model, path := tmp_path / "model.pth", model.cfg.pretty_text, dict(dataset_meta=model.dataset_meta))
    stock = np.concatenate([s.pred_instances.keypoints for s in inference_topdown(model, RGB[..., ::-1].copy(), BOXES)])
    close = np.abs(Predictor(path, backend="reference", device="cpu").predict(RGB, BOXES).keypoints - stock) < 0.01
    assert close.mean() > 0.9  # a random network's heatmaps have near ties, which the batch's size can tip
    fast = Predictor(path, device="cpu")
    fast.settle(1000)
    assert fast.predict(RGB, BOXES).keypoints.shape == stock.shape


@pytest.mark.parametrize(
    "name",
    [
        "mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py",
        "detr/detr_r18_8xb2-500e_coco.py",
    ],
)
@pytest.mark.slow
def test_stock_detectors_give_stock_boxes_of_the_classes_that_suit(name, tmp_path):
    torch.manual_seed(0)
    cfg = Config.fromfile(STOCK_DETECTION / name)
    cfg.test_dataloader.dataset.pipeline[1].scale = (320, 320)
    cfg.model.test_cfg.get("rcnn", cfg.model.test_cfg).update(score_thr=0.0, max_per_img=100)
    cfg.model.test_cfg.get("rpn", {}).update(max_per_img=50)
    text = cfg.pretty_text  # as a runner saves it: building DETR puts a tensor into the config
    with scope("mmdet"):
        model = init_detector(cfg, device="cpu")
        save(model, path := tmp_path / "model.pth", text, {})
        stock = inference_detector(model, RGB[..., ::-1].copy()).pred_instances.numpy()
    detector = Detector(path, None, "reference", CPU)
    found = detector(RGB, panorama=False)
    assert len(found) > 0
    np.testing.assert_allclose(found, np.column_stack([stock.bboxes, stock.scores]), atol=0.01)
    for skeleton, labels in ((JRDB, [0]), (COCO, [0]), (AWA, list(range(14, 24)))):
        detector.keep_classes(classes_for(skeleton), required=False)
        assert np.flatnonzero(detector.wanted).tolist() == labels
    assert len(detector(RGB, panorama=False)) == np.isin(stock.labels, range(14, 24)).sum()
    assert Detector(path, None, "auto", CPU)(RGB, panorama=True).shape[1] == 5


@pytest.mark.slow
def test_the_awa_authors_checkpoint_in_its_three_layouts(tmp_path):
    with scope("mmpose"):
        state = MODELS.build(config("awa/hrnet-w48.py").model).state_dict()
    bare = {key.partition(".")[2]: value for key, value in state.items()}
    wrapped = {f"module.{key}": value for key, value in bare.items()}
    assert len(bare) == 1754
    for layout in (bare, dict(best_state_dict=bare, perf=np.float64(0.8)), dict(state_dict=wrapped, epoch=3)):
        torch.save(layout, path := tmp_path / "model_best.pth")
        checkpoint = read_checkpoint(path)
        assert checkpoint["state_dict"].keys() == state.keys() and skeleton_of(checkpoint, path) == AWA
    predictor = Predictor(path)
    assert predictor.predict(RGB).keypoints.shape == (1, 39, 2) and predictor.pose.spec.input_size == (384, 288)


def test_a_config_given_beside_a_bare_checkpoint(tmp_path):
    source_checkpoint(path := tmp_path / "bare.pth", JRDB, named=False)
    with pytest.raises(InputError, match="--pose-config"):
        Predictor(path)
    assert Predictor(path, pose_config=config("jrdb/hrnet-tiny.py").filename).skeleton == JRDB
    with pytest.raises(InputError, match="do not fit the config"):
        Predictor(path, pose_config=config("awa/hrnet-tiny.py").filename)


def test_models_given_in_each_others_place(pose_checkpoint, detector_checkpoint):
    with pytest.raises(InputError, match="expected a top-down pose model"):
        Predictor(detector_checkpoint)
    with pytest.raises(InputError, match="expected a detector"):
        Predictor(pose_checkpoint, pose_checkpoint)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("fast = True", "import planted"),
        ("fast = True", "fast = __import__('planted')"),
        ("type='FPN'", "type='planted.Neck'"),
        ("type='FPN'", "type='planted'"),
        ("type='FPN'", "type='KnowledgeDistillationSingleStageDetector'"),
        ("type='nms'", "type='__import__(\"planted\")'"),
        ("type='Resize'", "type='planted.Resize'"),
    ],
)
def test_a_detectors_own_config_cannot_run_code(detector_checkpoint, tmp_path, monkeypatch, old, new):
    (tmp_path / "planted.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    checkpoint = read_checkpoint(detector_checkpoint)
    assert old in checkpoint["meta"]["cfg"]
    checkpoint["meta"]["cfg"] = checkpoint["meta"]["cfg"].replace(old, new)
    torch.save(checkpoint, tmp_path / "bad.pth")
    with pytest.raises(InputError, match=r"bad\.pth: .*config"):
        Detector(tmp_path / "bad.pth", None, "reference", CPU)
    assert "planted" not in sys.modules


def test_keys_that_would_import_or_run_a_file_are_left_out(pose_checkpoint, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("raise SystemExit('ran')")
    monkeypatch.syspath_prepend(tmp_path)
    checkpoint = read_checkpoint(pose_checkpoint)
    checkpoint["meta"]["cfg"] = (
        checkpoint["meta"]["cfg"]
        .replace("'awapose_ext'", "'planted'")
        .replace(
            "type='TopdownPoseEstimator'",
            f"type='TopdownPoseEstimator', _scope_='planted', metainfo=dict(from_file='{tmp_path}/planted.py')",
        )
    )
    torch.save(checkpoint, tmp_path / "bad.pth")
    assert len(Predictor(tmp_path / "bad.pth").predict(RGB)) == 1


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text() | st.integers(), inner),
    max_leaves=10,
)


@given(values.filter(lambda value: "-inf" not in repr(value)))
def test_plain_values_are_read_back(value):
    assert parse_config(f"a = dict(b={value!r})", "file") == dict(a=dict(b=value))


@given(st.lists(st.sampled_from([*"a=()[]{},:'-*1.\n\0", "dict", "lambda"])).map("".join) | st.text())
def test_any_text_gives_a_config_or_a_clear_error(text):
    with contextlib.suppress(InputError):
        assert isinstance(parse_config(text, "file"), dict)


def test_deep_nesting_is_refused():
    with pytest.raises(InputError, match="nested more than 64"):
        parse_config("a = " + "[" * 100 + "]" * 100, "file")


@pytest.mark.parametrize("name", ["checkpoint-v1.pth", "model-v1.onnx"])
def test_stored_models_of_version_1_still_open(name):
    predictor = Predictor(Path(__file__).parents[1] / "fixtures" / name, backend="reference", device="cpu")
    assert predictor.skeleton.flip_pairs == (("left_ear", "right_ear"),)
    assert (predictor.pose.spec.input_size, predictor.pose.spec.udp) == ((128, 96), True)
    assert predictor.predict(RGB, BOXES).keypoints.shape == (2, 3, 2)
    # The weights are checked without a crop, since OpenCV 4 and 5 resample differently.
    (heatmaps,) = predictor.pose.engine(torch.arange(3 * 96 * 128.0).sin().view(1, 3, 96, 128))
    np.testing.assert_allclose(heatmaps.mean(dim=(0, 2, 3)), [1.6034, 0.8592, 0.9362], atol=1e-4)


def test_a_later_format_is_refused(tmp_path):
    torch.save(
        dict(state_dict=dict(a=torch.zeros(1)), meta=dict(awapose_ext=dict(format_version=2))), tmp_path / "a.pth"
    )
    with pytest.raises(InputError, match="format version 2"):
        Predictor(tmp_path / "a.pth")
