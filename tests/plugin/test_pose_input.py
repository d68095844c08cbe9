import copy
import json
import shutil

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmengine.dataset import Compose
from mmengine.runner import Runner
from mmpose.codecs import MSRAHeatmap, UDPHeatmap
from mmpose.datasets.transforms import RandomFlip
from mmpose.registry import DATASETS, MODELS
from runners import config, scope

from awapose_ext.errors import InputError
from awapose_ext.formats.jrdb_layout import View
from awapose_ext.geometry import boxes
from awapose_ext.plugin import images
from awapose_ext.plugin.pose.fast_input import speed_up_input
from awapose_ext.plugin.pose.image_cache import shared_by_ranks
from awapose_ext.plugin.pose.sampler import FrameWindowSampler
from awapose_ext.plugin.pose.targets import HeatmapTargets
from awapose_ext.plugin.pose.transforms import RandomWholeImage
from awapose_ext.skeletons import AWA

CODEC = dict(type="MSRAHeatmap", input_size=(384, 288), heatmap_size=(96, 72), sigma=3)
CENTRE = dict(type="GetBBoxCenterScale")


@pytest.fixture(autouse=True)
def _mmpose():
    with scope("mmpose"):
        yield


def awa(root, pipeline=(), **data):
    return DATASETS.build(
        dict(type="AwAPoseDataset", data=dict(root=str(root), protocol="seen", **data), pipeline=pipeline)
    )


def jrdb(root, pipeline=(), split="all", **data):
    return DATASETS.build(
        dict(type="JRDBPoseDataset", data=dict(root=str(root), **data), split=split, pipeline=pipeline)
    )


def test_flipping_twice_then_encoding_and_decoding_returns_the_keypoints(awa_root):
    sample = awa(awa_root, [dict(type="LoadImage")])[0]
    flip = RandomFlip(prob=1.0)
    once = flip(copy.deepcopy(sample))
    left, right = AWA.index["front_left_paw"], AWA.index["front_right_paw"]
    assert once["keypoints"][0, left, 0] == pytest.approx(sample["img"].shape[1] - 1 - sample["keypoints"][0, right, 0])
    twice = flip(once)
    np.testing.assert_allclose(twice["keypoints"], sample["keypoints"], atol=1e-4)
    encoded = Compose([CENTRE, dict(type="LoadCrop", codec=CODEC), dict(type="GenerateTarget", encoder=CODEC)])(twice)
    decoded = MSRAHeatmap((384, 288), (96, 72), 3).decode(encoded["heatmaps"])[0]
    back = decoded / (384, 288) * encoded["input_scale"] + encoded["input_center"] - encoded["input_scale"] / 2
    visible = sample["keypoints_visible"] > 0
    assert visible.sum() > 10
    assert (
        np.abs(back - sample["keypoints"])[visible].max() <= 0.76 * encoded["input_scale"][0] / 96
    )  # rounding, and a quarter cell


@pytest.mark.parametrize("kind", ["MSRAHeatmap", "UDPHeatmap"])
@pytest.mark.parametrize("flip", [0.0, 1.0])
def test_one_resampling_gives_what_the_stock_transforms_give(awa_root, kind, flip):
    jitter = dict(type="RandomCropJitter", rotation_prob=1)
    affine = dict(type="TopdownAffine", input_size=(384, 288), use_udp=kind == "UDPHeatmap")
    ours = awa(awa_root, [CENTRE, jitter, dict(type="LoadCrop", codec=dict(CODEC, type=kind), flip_prob=flip)])
    stock = awa(awa_root, [dict(type="LoadImage"), CENTRE, jitter, dict(type="RandomFlip", prob=flip), affine])
    for i in range(5):
        a, b = ((np.random.seed(i), dataset[i])[1] for dataset in (ours, stock))  # noqa: NPY002
        np.testing.assert_allclose(a["transformed_keypoints"], b["transformed_keypoints"], atol=2e-3)
        assert (a["keypoints_visible"] == b["keypoints_visible"]).all()
        assert np.abs(a["img"].astype(int) - b["img"]).mean() < 0.1 if flip else (a["img"] == b["img"]).all()


def test_flipping_can_be_turned_off_and_whole_images_used(awa_root):
    crop = [CENTRE, dict(type="LoadCrop", codec=CODEC, flip_prob=1.0)]
    assert awa(awa_root, crop)[0]["flip"] and not awa(awa_root, crop, flip=False)[0]["flip"]
    sample = awa(awa_root, crop, boxes="image", train="seen/fold1/test.json")[0]
    assert sample["bbox"].tolist() == [[0, 0, *sample["ori_shape"][::-1]]]


def test_only_a_photo_of_one_animal_is_sometimes_taken_whole(awa_root):
    samples = list(awa(awa_root, [dict(type="RandomWholeImage", prob=1)]))
    whole = [sample["bbox"].tolist() == [[0, 0, *sample["labelled_size"]]] for sample in samples]
    assert whole == [sample["animals"] == 1 for sample in samples] and any(whole) and not all(whole)
    assert config("custom/hrnet-tiny.py").train_dataloader.dataset.pipeline[0].type == "RandomWholeImage"


@given(st.integers(0, 2**32 - 1))
def test_a_small_animal_gets_a_window_around_it_in_place_of_the_whole_photo(seed):
    np.random.seed(seed)  # noqa: NPY002
    corner = np.random.default_rng(seed).uniform(0, [1950, 130])
    sample = dict(animals=1, labelled_size=(2000, 150), bbox=np.array([[*corner, *(corner + np.array([50, 20]))]]))
    (window,) = RandomWholeImage(prob=1, widest=4)(sample)["bbox"]
    assert window[2:] - window[:2] == pytest.approx([200, 150], abs=1e-3) and window[0] >= 0 and window[2] <= 2000
    assert window[0] <= corner[0] + 1e-3 and window[2] >= corner[0] + 50 - 1e-3


def test_turned_and_stretched_crops_keep_the_keypoints_on_the_animal(awa_root):
    jitter = dict(type="RandomCropJitter", scale=0, stretch=0.1)
    crop = dict(type="LoadCrop", codec=dict(type="UDPHeatmap", input_size=(224, 224)), flip_prob=0.5)
    plain, angles = awa(awa_root, rotation="any"), []
    for i in range(40):
        sample = plain.get_data_info(i)
        x, y = np.meshgrid(*map(np.arange, sample["labelled_size"]))
        found = Compose([CENTRE, jitter, crop])(dict(sample, img=np.dstack([x, y, x]).astype(np.float32)))
        order = AWA.flip_indices if found["flip"] else slice(None)
        visible = found["keypoints_visible"][0] > 0
        columns, rows = found["transformed_keypoints"][0, visible].round().astype(int).T
        assert min(*columns, *rows) >= 0  # each pixel holds where it came from
        np.testing.assert_allclose(found["img"][rows, columns, :2], sample["keypoints"][0, order][visible], atol=2)
        angles.append(found["bbox_rotation"][0])
    assert min(angles) < -120 and max(angles) > 120


@given(st.integers(0, 2**32), st.sampled_from([MSRAHeatmap, UDPHeatmap]), st.sampled_from([2 / 3, 1, 2, 3]))
def test_targets_drawn_on_the_device_are_the_codecs(seed, kind, sigma):
    codec, random = kind((128, 96), (32, 24), sigma=sigma), np.random.default_rng(seed)
    keypoints = random.uniform(-60, 180, (1, 60, 2)).astype(np.float32)
    visible = (random.random((1, 60)) < 0.8).astype(np.float32)
    expected = codec.encode(keypoints, visible)
    heatmaps, weights = HeatmapTargets(codec).draw(
        torch.from_numpy(keypoints / codec.scale_factor), torch.from_numpy(visible)
    )
    np.testing.assert_allclose(heatmaps[0], expected["heatmaps"], atol=1e-5)
    assert (weights.numpy() == expected["keypoint_weights"]).all()


@pytest.mark.parametrize("workers", [0, 2])
def test_the_fast_input_gives_the_plain_batches(awa_root, workers):
    cfg = config("awa/hrnet-w48.py", data__root=str(awa_root), train_dataloader__num_workers=workers)
    cfg.train_dataloader.dataset.indices = 6
    epochs = []
    for fast in (False, True):
        loader, preprocessor = (
            Runner.build_dataloader(cfg.train_dataloader, 0),
            MODELS.build(cfg.model.data_preprocessor),
        )
        if fast:
            speed_up_input(loader, preprocessor)
        np.random.seed(0)  # noqa: NPY002
        epochs.append([preprocessor(batch, True) for _ in range(2) for batch in loader])
    for plain, fast in zip(*epochs, strict=True):
        assert torch.equal(plain["inputs"], fast["inputs"])
        for a, b in zip(plain["data_samples"], fast["data_samples"], strict=True):
            torch.testing.assert_close(a.gt_fields.heatmaps, b.gt_fields.heatmaps)
            assert torch.equal(a.gt_instance_labels.keypoint_weights, b.gt_instance_labels.keypoint_weights)


@pytest.fixture
def reads(monkeypatch):
    paths, read = [], images.read_image
    monkeypatch.setattr(images, "read_image", lambda path, **options: (paths.append(path), read(path, **options))[1])
    return paths


def test_the_photo_cache_decodes_once_and_keeps_to_its_budget(awa_root, reads):
    dataset = awa(awa_root)
    samples = [dict(image, img_id=i) for i, image in list(dataset.images.items())[:10]]
    cache = shared_by_ranks({sample["img_id"]: sample["labelled_size"] for sample in samples}, 10**6)
    first, second = ([cache(sample) for sample in samples] for _ in range(2))
    assert 0 < len(cache.places) < 10 and cache.bytes <= 10**6 and len(reads) == 20 - len(cache.places)
    np.testing.assert_equal(first, second)


@pytest.mark.parametrize(("workers", "ranks"), [(0, 1), (3, 1), (2, 2)])
def test_the_sampler_visits_everyone_once_and_keeps_a_frame_with_one_worker(jrdb_root, workers, ranks):
    dataset, seen, decodes = jrdb(jrdb_root), [], 0
    for rank in range(ranks):
        sampler = FrameWindowSampler(dataset, window=6, seed=0)
        sampler.rank, sampler.world_size, sampler.total_size = rank, ranks, -(-len(dataset) // ranks) * ranks
        sampler.group(8, workers)
        order = np.array(list(sampler))
        frames, lane = dataset.poses.image_ids[order], np.arange(len(order)) // 8 % max(workers, 1)
        decodes += sum(len(set(frames[lane == n])) for n in set(lane))
        assert np.mean([len(set(frames[i : i + 8])) for i in range(0, len(order), 8)]) > 4
        seen += order.tolist()
        sampler.set_epoch(1)
        assert list(sampler) != order.tolist()
    assert set(seen) == set(range(len(dataset))) and len(seen) < len(dataset) + ranks
    assert decodes <= 45 + 6 * max(workers, 1) * ranks


def test_a_panorama_is_decoded_once_for_all_of_its_people(jrdb_root, reads):
    cfg = config("jrdb/hrnet-tiny.py", data__root=str(jrdb_root), data__validation="val_0")
    loader = Runner.build_dataloader(cfg.train_dataloader, 0)
    speed_up_input(loader, MODELS.build(cfg.model.data_preprocessor))
    assert sum(len(batch["inputs"]) for batch in loader) > 5 * len(reads)
    assert len(reads) == len(set(reads)) == 40


def test_the_real_label_file_with_its_seam_poses(shared_data):
    dataset = jrdb(shared_data / "jrdb", margin=0)
    assert (len(dataset), len(dataset.images)) == (1741, 457)
    seam = np.flatnonzero(dataset.poses.boxes[:, 2] >= 3760)  # two end on column 0 itself
    assert len(seam) == 64 and boxes.sizes(dataset.poses.boxes)[seam, 0].max() < 400
    crop = Compose([CENTRE, dict(type="LoadCrop", codec=dict(CODEC, input_size=(288, 384)))])
    for i in seam:
        sample = crop(dict(dataset.get_data_info(i), img=np.full((480, 3760, 3), 255, np.uint8)))
        inside = (sample["keypoints"][0, :, 1] >= 0) & (sample["keypoints"][0, :, 1] < 479)
        x, y = sample["transformed_keypoints"][0, inside].astype(int).T
        assert x.min() >= 0 and (sample["img"][y, x] > 0).all() and sample["img"][192].all()


def test_splits_stride_and_cameras(jrdb_root, tmp_path):
    def sequences(dataset):
        return {image["img_path"].split("/")[-2] for image in dataset.images.values()}

    assert sequences(jrdb(jrdb_root, split="train", validation=["val_0"])) == {"train_0"}
    assert sequences(jrdb(jrdb_root, split="val", validation="val_0")) == {"val_0"}
    assert len(jrdb(jrdb_root, split="train", validation="val_0", stride=10).images) == 4
    with pytest.raises(InputError, match="bytes-cafe"):
        jrdb(jrdb_root, split="train")

    (folder := tmp_path / "labels/labels_2d_pose_coco").mkdir(parents=True)
    joints = np.column_stack([np.linspace(5, 745, 17), np.linspace(100, 300, 17), np.full(17, 2)]).ravel().tolist()
    labels = dict(
        images=[dict(id=1, file_name=View("a", 2).file_name(1))], annotations=[dict(image_id=1, keypoints=joints)]
    )
    (folder / "a_image2.json").write_text(json.dumps(labels))
    sample = jrdb(tmp_path, cameras="cameras")[0]
    assert sample["bbox"].tolist() == [[0, 80, 752, 320]] and sample["cylinder"] is None


@pytest.mark.parametrize("damage", ["missing", "cut", "resized"])
def test_a_bad_training_image_is_named(jrdb_root, tmp_path, damage):
    shutil.copytree(jrdb_root / "labels", tmp_path / "labels")
    (path := tmp_path / "images" / View("train_0").file_name(1)).parent.mkdir(parents=True)
    if damage == "cut":
        path.write_bytes((jrdb_root / path.relative_to(tmp_path)).read_bytes()[:9000])
    if damage == "resized":
        cv2.imwrite(str(path), np.zeros((240, 1880, 3), np.uint8))
    with pytest.raises(InputError, match=r"train_0/000000\.jpg"):
        jrdb(tmp_path, [CENTRE, dict(type="LoadCrop", codec=CODEC)])[0]
