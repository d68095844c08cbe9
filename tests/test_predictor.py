import json
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmengine.registry import DefaultScope
from mmpose.apis import inference_topdown, init_model
from mmpose.codecs import MSRAHeatmap
from PIL import Image
from runners import config, source_checkpoint

from awapose_ext import Predictor
from awapose_ext.engines import auto as engines
from awapose_ext.engines import openvino_engine
from awapose_ext.errors import InputError
from awapose_ext.formats.images import read_image
from awapose_ext.formats.jrdb_layout import View, pose_file
from awapose_ext.formats.jrdb_poses import read_labels
from awapose_ext.geometry import boxes, crops, cylinder
from awapose_ext.models.decoding import heatmap_peaks
from awapose_ext.skeletons import COCO, JRDB, Skeleton


@pytest.fixture(scope="module")
def frame(jrdb_root):
    """A panorama, and its people's boxes."""
    poses = read_labels(pose_file(jrdb_root, View("val_0"))).poses.by_image()[1]
    return read_image(jrdb_root / "images" / View("val_0").file_name(1)), crops.person_boxes(
        poses.keypoints, (3760, 480), 3760, 0.1
    )


@pytest.fixture(scope="module")
def reference(pose_checkpoint):
    return Predictor(pose_checkpoint, backend="reference")


def assert_close_to_stock(found, expected):
    errors = (
        np.linalg.norm(found.keypoints - expected.keypoints, axis=-1)
        / np.hypot(*boxes.sizes(expected.boxes).T)[:, None]
    )
    confident = errors[expected.scores > 0.3]
    assert len(confident) > 50 and (confident < 0.005).mean() >= 0.95 and (confident < 0.03).mean() >= 0.99


def test_full_precision_matches_stock_on_a_trained_model(reference, pose_checkpoint, frame):
    rgb, people = frame
    cfg = config("jrdb/hrnet-tiny.py")
    affine = dict(type="TopdownAffine", input_size=(96, 128), use_udp=True)
    cfg.test_dataloader.dataset.pipeline = [dict(type=n) for n in ("LoadImage", "GetBBoxCenterScale")] + [
        affine,
        dict(type="PackPoseInputs"),
    ]
    stock = inference_topdown(
        init_model(cfg, str(pose_checkpoint), device="cpu"), rgb[..., ::-1].copy(), people.astype("f")
    )
    found = reference.predict(rgb, people)
    np.testing.assert_allclose(found.keypoints, np.concatenate([s.pred_instances.keypoints for s in stock]), atol=0.01)
    np.testing.assert_allclose(
        found.scores, np.concatenate([s.pred_instances.keypoint_scores for s in stock]).clip(0, 1), atol=1e-4
    )


@pytest.mark.parametrize("bf16", [False, True])
def test_the_default_path_prepares_itself_after_enough_work_and_stays_accurate(
    reference, pose_checkpoint, frame, monkeypatch, bf16
):
    if bf16 and not engines.low_precision(torch.device("cpu")):
        pytest.skip("this processor has no bfloat16")
    monkeypatch.setattr(engines, "low_precision", lambda device: torch.bfloat16 if bf16 else None)
    predictor, expected = Predictor(pose_checkpoint, device="cpu"), reference.predict(*frame)
    assert_close_to_stock(predictor.predict(*frame), expected)
    assert not predictor.pose.engine.prepared
    monkeypatch.setitem(engines.SECONDS_BEFORE_PREPARING, "cpu", 0)
    assert_close_to_stock(predictor.predict(*frame), expected)
    assert [type(run).__name__ for run in predictor.pose.engine.prepared.values()] == ["OpenVINO"]


def test_a_conversion_is_repeatable_and_a_failed_one_is_reported(pose_checkpoint, frame, monkeypatch, caplog):
    def prepared():
        predictor = Predictor(pose_checkpoint, device="cpu")
        predictor.settle(1000)
        return predictor.predict(*frame).keypoints

    first = prepared()
    assert (prepared() == first).all() and "slower" not in caplog.text
    monkeypatch.setattr(openvino_engine, "to_graph", None)
    assert np.median(np.abs(prepared() - first)) < 0.5 and "slower torch path" in caplog.text


@pytest.mark.parametrize("backend", ["reference", "auto"])
def test_a_person_on_the_seam_is_found_once_and_posed_whole(pose_checkpoint, detector_checkpoint, frame, backend):
    scope_before = DefaultScope.get_current_instance()
    predictor = Predictor(pose_checkpoint, detector_checkpoint, panorama=True, backend=backend)
    predictor.settle(1000)
    rgb = frame[0]
    found = predictor.predict(rgb)
    middle = found[np.flatnonzero(np.abs(boxes.centres(found.boxes)[:, 0] - 1880) < 1400)[:1]]
    dx = -32 * round(boxes.centres(middle.boxes)[0, 0] / 32)
    turned = predictor.predict(cylinder.shift_image(rgb, dx))
    same = turned[cylinder.iou(turned.boxes, cylinder.shift_boxes(middle.boxes, dx, 3760), 3760) > 0.5]
    assert len(same) == 1 and same.boxes[0, 2] > 3760
    assert turned.keypoints[..., 0].min() >= 0 and turned.keypoints[..., 0].max() < 3760
    assert np.median(np.abs(cylinder.shortest(same.keypoints[..., 0] - middle.keypoints[..., 0] - dx, 3760))) < 4
    assert (
        DefaultScope.get_current_instance() is scope_before
        or scope_before.scope_name == DefaultScope.get_current_instance().scope_name
    )


def test_a_reversed_view_of_a_bgr_image_is_the_same_image(reference, frame):
    rgb, people = frame
    view = rgb[..., ::-1].copy()[..., ::-1]
    assert (reference.predict(view, people).keypoints == reference.predict(rgb, people).keypoints).all()


def test_only_detected_boxes_are_filtered(pose_checkpoint, detector_checkpoint):
    blank = np.full((480, 3760, 3), 128, np.uint8)
    predictor = Predictor(pose_checkpoint, detector_checkpoint, detection_threshold=0.6, pose_threshold=0.99)
    assert predictor.predict(blank).keypoints.shape == (0, 17, 2)
    assert len(predictor.predict(blank, [[0, 0, 50, 100]] * 2)) == 2 and len(predictor.predict(blank, [])) == 0
    assert len(Predictor(pose_checkpoint, pose_threshold=0.99).predict(blank)) == 1
    whole = Predictor(pose_checkpoint, pose_threshold=0.99, panorama=True).predict(blank)
    assert whole.boxes.tolist() == [[0, 0, 3760, 480]]


def test_a_coco_model_gives_jrdbs_skeleton(frame, tmp_path):
    source_checkpoint(path := tmp_path / "coco.pth", COCO)
    coco, jrdb = (Predictor(path, skeleton=name, backend="reference").predict(*frame) for name in (None, "jrdb"))
    np.testing.assert_allclose(jrdb.keypoints[:, JRDB.index["center hip"]], coco.keypoints[:, [11, 12]].mean(axis=1))
    np.testing.assert_allclose(jrdb.keypoints[:, JRDB.index["right wrist"]], coco.keypoints[:, 10])


def test_a_stream_keeps_order_and_delivers_the_frames_before_an_error(reference, frame):
    rgb, people = frame
    threads = threading.active_count()

    def frames():
        yield from ((n, rgb, people[:n]) for n in range(5))
        raise InputError("frame 5 is broken")

    results = []
    with pytest.raises(InputError, match="frame 5"):
        results.extend((key, poses) for key, _, poses in reference.stream(frames()))
    assert [(key, len(poses)) for key, poses in results] == [(n, n) for n in range(5)]
    np.testing.assert_allclose(results[4][1].keypoints, reference.predict(rgb, people[:4]).keypoints, atol=0.01)
    assert threading.active_count() == threads


def test_the_fingerprint_follows_weights_settings_and_engine(pose_checkpoint, tmp_path):
    source_checkpoint(other := tmp_path / "other.pth", JRDB)
    predictors = [Predictor(pose_checkpoint) for _ in range(3)] + [
        Predictor(other),
        Predictor(pose_checkpoint, panorama=True),
    ]
    for predictor, frames in zip(predictors, (1, 2, 1000, 1, 1), strict=True):
        predictor.settle(frames)
    prints = [predictor.fingerprint for predictor in predictors]
    assert prints[0] == prints[1] and len(set(prints)) == 4


@pytest.mark.parametrize(
    ("image", "given", "message"),
    [
        (np.zeros((9, 9, 3), np.float32), None, "RGB uint8"),
        (np.zeros((9, 9), np.uint8), None, "RGB uint8"),
        ("gone.jpg", None, "gone.jpg"),
        (np.zeros((9, 9, 3), np.uint8), [0, 0, 5, 5], r"expected \(N, 4\)"),
        (np.zeros((9, 9, 3), np.uint8), [[0, 0, 5, 5], [5, 0, 1, 5]], "box 1 is"),
        (np.zeros((9, 9, 3), np.uint8), [[0, 0, np.nan, 5]], "box 0 is"),
        (np.zeros((9, 9, 3), np.uint8), [[0, 0, 5, 5]] * 1001, "limit"),
    ],
)
def test_bad_arguments_are_explained(reference, image, given, message):
    with pytest.raises(InputError, match=message):
        reference.predict(image, given)


@given(st.integers(0, 2**32 - 1))
def test_batched_decoding_is_the_codecs(seed):
    heatmaps = torch.randn(2, 30, 5, 6, generator=torch.Generator().manual_seed(seed))
    heatmaps[:, :3] -= 9
    peaks = heatmap_peaks(heatmaps).numpy()
    for found, maps in zip(peaks, heatmaps.numpy(), strict=True):
        keypoints, scores = MSRAHeatmap((6, 5), (6, 5), 1).decode(maps)
        assert (found[:, :2] == keypoints[0]).all() and (found[:, 2] == scores[0]).all()


def test_export_writes_onnx_that_predict_and_other_runtimes_load(
    awapose, reference, pose_checkpoint, frame, jrdb_root, tmp_path
):
    awapose("export", pose_checkpoint, "--out", path := tmp_path / "pose.onnx")
    onnx.checker.check_model(model := onnx.load(path))
    assert json.loads({p.key: p.value for p in model.metadata_props}["skeleton"])["keypoints"] == list(JRDB.keypoints)
    assert openvino_engine.core().compile_model(path, "CPU")(np.zeros((5, 3, 128, 96), "f"))[0].shape == (5, 17, 32, 24)
    expected = reference.predict(*frame)
    np.testing.assert_allclose(
        Predictor(path, backend="reference").predict(*frame).keypoints, expected.keypoints, atol=0.05
    )
    awapose("predict", jrdb_root / "images" / View("val_0").file_name(1), "--pose", path, "--out", tmp_path)
    assert len(json.loads((tmp_path / "poses.json").read_text())["annotations"]) == 1


def test_int8_is_calibrated_on_photos(
    awapose, reference, pose_checkpoint, detector_checkpoint, frame, jrdb_root, tmp_path
):
    photos = jrdb_root / "images" / View("train_0").image_folder
    awapose(
        "export",
        pose_checkpoint,
        "--int8",
        photos,
        "--detector",
        detector_checkpoint,
        "--out",
        path := tmp_path / "a.onnx",
    )
    assert sum(node.op_type == "QuantizeLinear" for node in onnx.load(path).graph.node) > 20
    assert np.median(np.abs(Predictor(path).predict(*frame).keypoints - reference.predict(*frame).keypoints)) < 1


def test_settling_fixes_the_engine_for_every_image_size(pose_checkpoint, detector_checkpoint, frame, monkeypatch):
    first, second, rare = (np.ascontiguousarray(frame[0][:, :width]) for width in (1280, 1920, 2560))

    def engines_used(sizes):
        predictor, used = Predictor(pose_checkpoint, detector_checkpoint, device="cpu"), []
        predictor.settle(1000, sizes)
        monkeypatch.setattr(predictor.detector.engine, "_prepare", lambda example: used.append(example.shape[3]) or run)
        run = predictor.detector.engine._run_eagerly
        for seconds in (1e9, 0):  # however much work has gone before
            monkeypatch.setitem(engines.SECONDS_BEFORE_PREPARING, "cpu", seconds)
            for rgb in (first, second, rare):
                predictor.detector(rgb, False)
            used.append("again")
        return used

    assert engines_used(None) == [320, 480, 640, "again", "again"]
    assert engines_used({(1280, 480): 900, (1920, 480): 99, (2560, 480): 1}) == [320, 480, "again", "again"]


class Centre:
    """A detector and a pose model of the user's own."""

    skeleton, spec, box_growth, batch_size = Skeleton("dot", ("centre",)), None, None, 4

    def settle(self, prepare, sizes):
        self.prepare = prepare

    def identity(self):
        return self.prepare

    def __call__(self, given, panorama=None):
        if panorama is not None:
            return np.array([[0, 0, 4, 6, 0.9], [0, 0, 4, 6.1, 0.8], [5, 5, 9, 9, 0.1]])
        return np.array([[boxes.centres(each.box)] for each in given]), np.ones((len(given), 1))


def test_any_detector_and_pose_model_will_do():
    predictor, prints = Predictor(Centre(), Centre()), set()
    assert predictor.predict(np.zeros((9, 9, 3), np.uint8)).keypoints.tolist() == [[[2, 3]]]
    for frames in (1, 1000):
        predictor.settle(frames)
        prints.add(predictor.fingerprint)
    assert len(prints) == 2


@pytest.mark.parametrize(("video", "every", "detections"), [(True, 4, 3), (True, 1, 9), (False, 4, 9)])
def test_only_a_video_spares_the_detector(video, every, detections):
    class Counting(Centre):
        calls = 0

        def __call__(self, *args):
            self.calls += 1
            return super().__call__(*args)

    predictor = Predictor(Centre(), detector := Counting(), detect_every=every)
    results = predictor.stream([(None, np.zeros((9, 9, 3), np.uint8), None)] * 9, video=video)
    found = [(poses.keypoints.tolist(), poses.pose_scores.tolist()) for _, _, poses in results]
    assert found == [([[[2, 3]]], [0.9])] * 9
    assert detector.calls == detections
    predictor.pose.prepare = detector.prepare = None
    assert (predictor.fingerprint == Predictor(predictor.pose, detector).fingerprint) == (every == 1)


def test_running_out_of_memory_is_explained():
    class Hungry(Centre):
        def __call__(self, *args):
            raise torch.OutOfMemoryError

    for predictor in (Predictor(Hungry()), Predictor(Centre(), Hungry())):
        with pytest.raises(InputError, match=r"out of memory.*--device cpu"):
            predictor.predict(np.zeros((9, 9, 3), np.uint8))


@pytest.mark.slow
def test_a_predictor_leaves_its_host_programs_settings_alone(tmp_path):
    Image.new("L", (14000, 13000)).save(tmp_path / "large.jpg")
    code = f"""
import ctypes, warnings, PIL.Image
limit, libraries, real = PIL.Image.MAX_IMAGE_PIXELS, [], ctypes.CDLL.__getitem__
ctypes.CDLL.__getitem__ = lambda library, name: libraries.append(name) or real(library, name)
from awapose_ext import Predictor
predictor = Predictor({str(Path(__file__).parent / "fixtures/checkpoint-v1.pth")!r})
poses = predictor.predict({str(tmp_path / "large.jpg")!r})
print(len(poses), limit == PIL.Image.MAX_IMAGE_PIXELS, "mallopt" in libraries, "Bomb" in str(warnings.filters))"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "1 True False False\n"


def test_confidences_stay_within_0_and_1_and_a_table_makes_another_skeleton(tmp_path):
    class Bold(Centre):
        def __call__(self, given):
            return super().__call__(given)[0], np.full((len(given), 1), 1.3)

    (tmp_path / "table.json").write_text('{"table": {"navel": ["centre"], "tail": []}}')
    predictor = Predictor(Bold(), skeleton=Skeleton("other", ("tail", "navel")), table=tmp_path / "table.json")
    poses = predictor.predict(np.zeros((8, 8, 3), np.uint8))
    assert (poses.scores.tolist(), poses.pose_scores.tolist(), poses.keypoints[0, 1].tolist()) == (
        [[0, 1]],
        [1],
        [4, 4],
    )
    with pytest.raises(InputError, match="name that with --skeleton"):
        Predictor(Bold(), table=tmp_path / "table.json")
