"""DINOv2 with its real weights from the hub."""

import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import timm
import torch
from accuracy_study import few_photos, score, train
from mmengine.dataset import Compose
from mmpose.registry import MODELS
from runners import config, quick, runner, scope
from training_steps import compare

from awapose_ext import Predictor
from awapose_ext.engines.network import Network
from awapose_ext.engines.openvino_engine import convert
from awapose_ext.engines.precision import low_precision
from awapose_ext.errors import InputError
from awapose_ext.formats.coco import read_labels
from awapose_ext.formats.poses_file import read_predictions
from awapose_ext.formats.video import writing_video
from awapose_ext.plugin import hub
from awapose_ext.plugin.checkpoints import HEAD, read_checkpoint
from awapose_ext.plugin.pose.dinov2 import DINOv2
from awapose_ext.plugin.pose.feature_cache import FeatureCache
from awapose_ext.plugin.pose.token_head import TokenHeatmapHead, _resampling
from awapose_ext.plugin.pose.transforms import LoadCrop
from awapose_ext.plugin.sized_epochs import SizedEpochSampler
from awapose_ext.preparation.prepared_set import PreparedSet
from awapose_ext.tracking.search import confidence

NAME = "timm/vit_small_patch14_reg4_dinov2.lvd142m"
SMALL = dict(codec__input_size=(56, 56), codec__heatmap_size=(8, 8))


def backbone(checkpoint, **options):
    made = DINOv2(dict(input_size=(56, 42)), init_cfg=dict(type="Pretrained", checkpoint=str(checkpoint)), **options)
    made.init_weights()
    return made


@pytest.mark.slow
def test_the_features_are_timms_from_the_hub_or_from_a_folder(tmp_path):
    images = torch.randn(2, 3, 42, 56)
    stock = timm.create_model(f"hf-hub:{NAME}", pretrained=True, img_size=(42, 56)).eval()
    expected = torch.cat(stock.forward_intermediates(images, [2, 4], norm=True, intermediates_only=True), dim=1)
    shutil.copy(hub.hub_file(f"hub://{NAME}", hub.WEIGHTS, ""), tmp_path)
    for source in (f"hub://{NAME}", tmp_path):
        torch.testing.assert_close(backbone(source, layers=(4, 2)).train()(images)[0], expected)
    with pytest.raises(InputError, match="is not timm's DINOv2"):
        backbone(tmp_path, layers=[0], size="base")


def test_a_failed_download_says_what_to_do(monkeypatch):
    def offline(model, name, local_files_only=False):
        raise FileNotFoundError if local_files_only else ConnectionError("no route. More words")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(InputError, match=r"failed \(no route\).*init_cfg\.checkpoint=FOLDER.*--model tiny"):
        backbone(f"hub://{NAME}", layers=[0])


@pytest.mark.parametrize(("budget", "computed"), [(1 << 30, [3, 1]), (0, [3, 4, 3])])
def test_features_are_computed_once_for_each_crop_within_the_budget(budget, computed):
    with scope("mmpose"):
        model = MODELS.build(config("awa/dinov2.py", **SMALL, model__backbone__layers=(0, 1)).model)
    images, counts = torch.randn(4, 3, 56, 56), []
    images[3] = images[2]
    images[3, 2, 55, 55] *= -1  # only a sign bit differs
    (expected,), cache = model.extract_feat(images), FeatureCache(model, None, budget)
    model.backbone.register_forward_pre_hook(lambda _, inputs: counts.append(len(inputs[0])))
    for rows in ([0, 1, 2, 0], [3, 2, 1, 0], [1, 3, 0]):
        torch.testing.assert_close(cache(images[rows])[0], expected[rows], atol=1e-4, rtol=0)
    assert counts == computed


def test_a_slanted_crop_keeps_its_keypoints_on_their_pixels():
    image, point = np.zeros((200, 300, 3), np.uint8), np.array([[[170, 60]]], np.float32)
    image[58:63, 168:173] = 255
    sample = dict(img=image, bbox_center=np.array([[150, 100]]), bbox_scale=np.array([[160, 160]]), keypoints=point)
    sample |= dict(keypoints_visible=np.ones((1, 1)), bbox_slant=np.array([0.15, -0.1, 0.4, 0.15]))
    crop = LoadCrop(dict(type="UDPHeatmap", input_size=(224, 224)))(sample)
    middle = np.average(np.argwhere(np.ones((224, 224))), axis=0, weights=crop["img"][..., 0].ravel())[::-1]
    assert np.abs(crop["transformed_keypoints"] - middle).max() < 0.2 < 3 < np.abs(middle - [139.4, 55.8]).max()


def test_cells_are_moved_onto_the_codecs_grid():
    centres = (torch.arange(32) + 0.5) * 7 - 0.5
    torch.testing.assert_close(
        (_resampling(224, 32, 32) @ centres)[2:-2], torch.linspace(0, 223, 32)[2:-2], atol=0.4, rtol=0
    )


def test_openvino_makes_heatmaps_of_the_logits_in_float32():
    torch.manual_seed(0)
    head = TokenHeatmapHead(3, 2, dict(type="UDPHeatmap", input_size=(112, 84), heatmap_size=(16, 12)))
    head.body = torch.nn.Identity()
    head.final_layer = torch.nn.Conv2d(3, 2, 1, bias=False)
    head.final_layer.weight.data = torch.eye(2, 3)[..., None, None]
    head.register_forward_pre_hook(lambda _, inputs: (inputs,))
    network = Network(SimpleNamespace(backbone=torch.nn.Identity(), with_neck=False), head)
    logits = torch.randint(-8, 9, (1, 3, 12, 16)).float()  # exact in bfloat16, so only what follows can round
    engine, _ = convert(network, logits, low_precision(torch.device("cpu")) is not None, long_job=True)
    torch.testing.assert_close(engine(logits)[0], network(logits)[0], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(("count", "views"), [(10, 27), (462, 3), (10_000, 2)])
def test_the_views_and_the_epochs_follow_the_number_of_photos(count, views):
    loader = config("custom/dinov2.py").train_dataloader
    with scope("mmpose"):
        step = Compose([dict(loader.dataset.pipeline[0], transforms=[lambda r: dict(r, draw=np.random.rand())])])  # noqa: NPY002
    outcomes = [{step(dict(sample_idx=i, dataset_size=count))["draw"] for _ in range(1500)} for i in range(2)]
    assert len(outcomes[0]) == views and not outcomes[0] & outcomes[1]
    samplers = [SizedEpochSampler(range(count), loader.sampler.samples, loader.sampler.power, seed=0) for _ in range(2)]
    for rank, sampler in enumerate(samplers):
        sampler.rank, sampler.world_size = rank, 2
    seen = np.bincount([*samplers[0], *samplers[1]], minlength=count)
    assert seen.min() >= 1 and np.ptp(seen) <= 1 and 400 < seen.sum() <= max(count, 1600)


@pytest.mark.slow
def test_cached_features_give_the_plain_gradients_on_two_ranks(awa_root, tmp_path):
    options = dict(SMALL, default_hooks__fast__precision="float32", train_dataloader__sampler__samples=200)
    options |= dict(optim_wrapper__optimizer__lr=1e-3, optim_wrapper__optimizer__eps=1.0, paths=[True, True])
    (result,) = compare(dict(frozen=("awa/dinov2.py", awa_root, options)), tmp_path, ranks=2).values()
    assert len(result["gradients"]) > 4 and max(result["gradients"]) < 0.01 and result["in_step"]


@pytest.fixture(scope="module")
def sheep(shared_data, tmp_path_factory):
    """A model from the two default commands on 20 real photos, and the validation photos."""
    folder, data = tmp_path_factory.mktemp("sheep"), shared_data / "livestock"
    labels = few_photos(data / "annotations/sheep_train.json", 5, folder / "labels.json")
    held_out = read_labels(path := data / "annotations/sheep_val.json")
    held_out = PreparedSet(path, held_out.subset(list(held_out.photos)[::4]), data / "images")
    return train(labels, data / "images", "dinov2", folder / "out")[0], held_out


@pytest.mark.slow
def test_twenty_real_photos_give_a_model_that_needs_no_box(sheep):
    boxed, searched = score(*sheep)
    assert boxed > 0.78 and searched > boxed - 0.03


@pytest.mark.slow
def test_it_sees_no_animal_in_an_empty_scene(sheep):
    predictor, truth = Predictor(sheep[0]), sheep[1].subjects()
    rows = np.flatnonzero(truth.boxes[:, 0] > 200)[:3]
    photos = [sheep[1].read_photo(i) for i in truth.image_ids[rows]]
    empty = [np.hstack([photo[:, :200], photo[:, 199::-1]]) for photo in photos]
    beside, on = (np.median([confidence(predictor.predict(rgb).scores) for rgb in each]) for each in (empty, photos))
    assert beside < 0.55 * on and on > 0.6  # the share below which a video's frame counts as empty


@pytest.mark.slow
def test_it_knows_its_training_photos(awapose, mim, sheep, tmp_path):
    prepared = PreparedSet.open(sheep[0].parents[1] / "all.json")
    trained = len(read_labels(prepared.path.with_name("train.json")).photos)
    options = "--cfg-options", "data.test=all.json", f"test_evaluator.dump={tmp_path}/dump.json"
    log = mim(
        "test",
        "mmpose",
        prepared.path.with_name("config.py"),
        "--checkpoint",
        sheep[0],
        "--work-dir",
        tmp_path,
        *options,
    )
    awapose("predict", prepared.folder / prepared.labels.photos[1].file_name, "--pose", sheep[0], "--out", tmp_path)
    assert f"trained on {trained} of these 20 photos" in log.stdout
    for name, count in (("dump.json", trained), ("poses.json", 1)):
        scores = awapose("evaluate", "keypoints", "--labels", prepared.path, "--predictions", tmp_path / name).stdout
        assert f"trained on {count} of these 20 photos" in scores


@pytest.mark.slow
def test_its_onnx_file_follows_a_small_animal_through_a_video_without_the_network(awapose, sheep, tmp_path):
    offline = os.environ | dict(HF_HUB_OFFLINE="1", HF_HOME=str(tmp_path / "empty"))
    awapose("export", sheep[0], "--out", tmp_path / "a.onnx", env=offline)
    truth = sheep[1].subjects()[[0]]
    photo, places = sheep[1].read_photo(truth.image_ids[0]), [(1500 - 12 * t, 700) for t in range(5)] + [(40, 30)] * 2
    with writing_video(tmp_path / "far.mp4", 2400, 1350, 25) as add:
        for x, y in places:
            add(np.pad(photo, ((y, 990 - y), (x, 1760 - x), (0, 0)), mode="edge"))
    awapose("predict", tmp_path / "far.mp4", "--pose", tmp_path / "a.onnx", "--out", tmp_path, env=offline)
    found = read_predictions(tmp_path / "far.json").poses
    errors = np.linalg.norm(found.keypoints - np.array(places)[:, None] - truth.keypoints, axis=-1)
    assert np.median(errors, axis=1).max() < 0.05 * np.ptp(truth.boxes[0, ::2]) and not found.track_ids.any()


@pytest.mark.slow
def test_its_engines_agree_and_its_head_is_matched(sheep, awa_root, tmp_path):
    truth = sheep[1].subjects()[[1]]
    given = sheep[1].read_photo(truth.image_ids[0]), truth.boxes
    (fast := Predictor(sheep[0])).settle(1000)
    errors = np.abs(fast.predict(*given).keypoints - Predictor(sheep[0], backend="reference").predict(*given).keypoints)
    assert np.median(errors) < 0.3 and [type(run).__name__ for run in fast.pose.engine.prepared.values()] != ["method"]

    start = dict(checkpoint=str(sheep[0]), table=dict(nose="mouth"))
    model = runner(quick("awa/dinov2.py", awa_root, tmp_path, init=start, train_dataloader__sampler__samples=1)).train()
    assert torch.equal(model.state_dict()[HEAD[0]][0].cpu(), read_checkpoint(sheep[0])["state_dict"][HEAD[0]][0])
