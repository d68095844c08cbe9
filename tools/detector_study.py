"""What `--detect-every` saves and costs, on clips in which two labelled photos each sway over a grey scene."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from accuracy_study import correct

from awapose_ext import Predictor
from awapose_ext.allocator import keep_freed_memory
from awapose_ext.cli.tables import format_table
from awapose_ext.formats.coco import read_labels
from awapose_ext.geometry import cylinder
from awapose_ext.poses import Array, Poses
from awapose_ext.preparation.prepared_set import PreparedSet

CLIPS, FRAMES, SCENE, PHOTO = 8, 16, (960, 540), 400


def clip(test: PreparedSet, pair: Poses) -> Iterator[tuple[Poses, Array, None]]:
    """Each frame's labels and pixels. A photo moves by up to 8 pixels a frame."""
    photos = [test.read_photo(i) for i in pair.image_ids]
    scales = np.array([[PHOTO / max(photo.shape)] for photo in photos])
    small = [
        cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for photo, (scale,) in zip(photos, scales, strict=True)
    ]
    for angle in np.arange(FRAMES) / 5:
        corners = np.array([[40, 70], [520, 70]]) + (40 * np.sin([[angle, 0], [-angle / 2, angle / 2]])).astype(int)
        rgb = np.full((*SCENE[::-1], 3), 128, np.uint8)
        for photo, (x, y) in zip(small, corners, strict=True):
            rgb[y : y + photo.shape[0], x : x + photo.shape[1]] = photo
        points = pair.keypoints * scales[:, None] + corners[:, None]
        yield pair.with_(keypoints=points, boxes=pair.boxes * scales + np.tile(corners, 2)), rgb, None


def hits(truth: Poses, found: Poses) -> Array:
    """Which labelled points are `correct` in the pose whose box fits best."""
    if not len(found):
        return np.zeros((truth.scores > 0).sum(), bool)
    nearest = cylinder.iou(truth.boxes[:, None], found.boxes[None], None).argmax(axis=1)
    return correct(truth, found.keypoints[nearest])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, metavar="CKPT")
    parser.add_argument("labels", type=Path, metavar="LABELS", help="a COCO file of one animal a photo")
    parser.add_argument("images", type=Path, metavar="IMAGES")
    args = parser.parse_args()
    keep_freed_memory()
    test = PreparedSet(args.labels, read_labels(args.labels), args.images)
    pairs = np.random.default_rng(0).choice(len(animals := test.subjects()), (CLIPS, 2), replace=False)
    clips = [list(clip(test, animals[pair])) for pair in pairs]
    predictor, rows = Predictor(args.checkpoint, "animals"), []
    predictor.settle(10**6)
    predictor.predict(clips[0][0][1])
    for predictor.detect_every in (1, 4, 8):
        started = time.perf_counter()
        found = [hits(truth, poses) for each in clips for truth, _, poses in predictor.stream(each, video=True)]
        milliseconds = 1e3 * (time.perf_counter() - started) / len(found)
        rows.append((predictor.detect_every, float(np.concatenate(found).mean()), milliseconds))
    print(format_table(["--detect-every", "PCK@0.05", "ms a frame"], rows))


if __name__ == "__main__":
    main()
