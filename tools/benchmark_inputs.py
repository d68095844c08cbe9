"""The models and the data that both sides of the benchmark get."""

import os
import shutil
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import torch
from mmengine.config import Config
from mmengine.registry import MODELS, DefaultScope
from mmpose.datasets.datasets.utils import parse_pose_metainfo
from random_weights import calibrate
from stock import stock_config

from awapose_ext.demo.panoramas import generate_jrdb
from awapose_ext.demo.quadrupeds import generate_awa
from awapose_ext.formats import jrdb_layout
from awapose_ext.formats.coco import encode_labels
from awapose_ext.formats.files import write_bytes, write_json
from awapose_ext.formats.images import image_size, read_image, write_image
from awapose_ext.formats.labels import Info, Labels, Photo
from awapose_ext.poses import Array, Poses
from awapose_ext.shipped import config_path
from awapose_ext.skeletons import AWA, JRDB

PHOTOS = 400
FRAMES = 100
FEW = 66


def people_boxes(count: int) -> Array:
    """(count, 4) boxes of JRDB's median size, spread round a panorama."""
    x = np.linspace(50, 3600, count)
    return np.column_stack([x, np.full(count, 150), x + 55, np.full(count, 285)]).astype(np.float32)


def _random_checkpoint(path: Path, config: Config, meta: dict[str, object], size: tuple[int, int]) -> None:
    torch.manual_seed(0)
    config.model.backbone.init_cfg = None
    with DefaultScope.overwrite_default_scope(config.default_scope):
        model = MODELS.build(config.model)
    calibrate(model, size)
    torch.save(
        dict(state_dict=model.state_dict(), meta=dict(cfg=config.pretty_text, dataset_meta=meta, box_growth=None)), path
    )
    config.dump(path.with_suffix(".py"))


def make_models(work: Path) -> None:
    pose = stock_config(config_path("jrdb/hrnet-w48.py"))
    _random_checkpoint(work / "pose.pth", pose, parse_pose_metainfo(JRDB.to_metainfo()), (192, 128))
    pose = stock_config(config_path("custom/dinov2.py"), {"test_dataloader.dataset.type": "AwAPoseDataset"})
    _random_checkpoint(work / "dinov2.pth", pose, parse_pose_metainfo(AWA.to_metainfo()), pose.codec.input_size)
    for name, source in (("detector", "jrdb"), ("animals", "awa")):
        detector = stock_config(config_path(f"{source}/faster-rcnn-r50.py"))
        detector.test_dataloader.dataset.pipeline[0] = dict(type="LoadImageFromFile")
        _random_checkpoint(work / f"{name}.pth", detector, dict(classes=("person",)), (256, 256))


def _jpegs(folder: Path) -> list[Path]:
    return sorted(path.absolute() for path in folder.rglob("*.jpg"))


def make_photos(work: Path, source: Path | None) -> None:
    """A prepared folder of links to the photos, each with a random pose in a box that fills most of it."""
    if source is None:
        generate_awa(source := work / "generated", 1, 0)
        for path in _jpegs(source):
            write_image(path, cv2.resize(read_image(path), (1024, 768)))
    random, photos = np.random.default_rng(0), {}
    for folder in ("photos", "few"):
        (work / folder).mkdir()
    for i, path in enumerate(islice(cycle(_jpegs(source)), PHOTOS)):
        (work / "photos" / f"{i}.jpg").symlink_to(path)
        if i < FEW:
            shutil.copy(path, work / "few" / f"{i}.jpg")
        photos[i] = Photo(i, f"{i}.jpg", *image_size(path))
    size = np.array([(photo.width, photo.height) for photo in photos.values()])
    points = random.uniform(0.15, 0.85, (PHOTOS, len(AWA), 2)) * size[:, None]
    visible = 2 * (random.random((PHOTOS, len(AWA))) < 0.6)
    poses = Poses.of(
        points, visible, boxes=np.hstack([0.15 * size, 0.85 * size]), image_ids=list(photos), ids=list(photos)
    )
    labels = Labels(photos, poses, AWA, Info(image_root=str(work / "photos")))
    write_bytes(work / "awa" / "train.json", encode_labels(labels))


def make_panoramas(work: Path, source: Path | None) -> None:
    """Sequences of links to the panoramas, named after how many people are labelled in each frame."""
    if source is None:
        generate_jrdb(source := work / "generated-jrdb", {"source_0": 4}, 0)
    paths = [path for path in _jpegs(source) if image_size(path) == (jrdb_layout.PANORAMA_WIDTH, jrdb_layout.HEIGHT)]
    for people in (4, 20):
        view, boxes = jrdb_layout.View(f"people-{people}"), people_boxes(people)
        (work / "jrdb" / "images" / view.image_folder).mkdir(parents=True)
        images, annotations = [], []
        for i, path in enumerate(islice(cycle(paths), FRAMES), 1):
            os.symlink(path, work / "jrdb" / "images" / view.file_name(i))  # noqa: PTH211
            images.append(dict(id=i, file_name=view.file_name(i)))
            points = np.random.default_rng(i).uniform(boxes[:, None, :2], boxes[:, None, 2:], (people, len(JRDB), 2))
            triples = np.concatenate([points, np.full((people, len(JRDB), 1), 2)], axis=-1).reshape(people, -1)
            annotations += [dict(image_id=i, track_id=n, keypoints=row) for n, row in enumerate(triples)]
        write_json(jrdb_layout.pose_file(work / "jrdb", view), dict(images=images, annotations=annotations))


def make_video(work: Path, source: Path | None, frames: int) -> None:
    """The first frames of the video, or of a slow pan over a photo."""
    from awapose_ext.formats.video import open_video, writing_video  # only videos need PyAV

    if source is None:
        photo = read_image(work / "photos" / "0.jpg")
        pictures = [np.ascontiguousarray(photo[:480, i : i + 854]) for i in range(frames)]
    else:
        pictures = list(islice(open_video(source).frames(), frames))
    with writing_video(work / "video.mp4", pictures[0].shape[1], pictures[0].shape[0], 24) as add:
        for picture in pictures:
            add(picture)


def make_animal_video(work: Path, source: Path) -> None:
    """640 x 360 at 30 frames a second: the camera sways over each of 20 photos of one animal for five seconds."""
    from awapose_ext.formats.video import writing_video

    with writing_video(work / "animal.mp4", 640, 360, 30) as add:
        for path in islice(cycle(_jpegs(source)), 20):
            photo = cv2.resize(read_image(path), (640, 360))
            for angle in np.linspace(0, 2 * np.pi, 150):
                sway = np.array([[1, 0, 30 * np.sin(angle)], [0, 1, 8 * np.sin(2 * angle)]])
                add(cv2.warpAffine(photo, sway, (640, 360), borderMode=cv2.BORDER_REFLECT))
