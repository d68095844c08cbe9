"""The job behind `awapose suggest`: run a source model on labelled photos, and match its keypoints to the labels'."""

from pathlib import Path

import numpy as np
from tqdm import tqdm

from awapose_ext.errors import InputError
from awapose_ext.formats.coco import read_labels
from awapose_ext.formats.images import read_image
from awapose_ext.geometry.boxes import has_area
from awapose_ext.poses import Poses
from awapose_ext.predictor import Predictor
from awapose_ext.preparation.suggestion import suggest
from awapose_ext.skeletons import Correspondence

MOST_PHOTOS = 200


def suggest_from(path: Path, predictor: Predictor) -> tuple[Correspondence, list[float]]:
    """The suggestion for a prepared label file, and each row's median distance in box diagonals."""
    labels = read_labels(path)
    groups = list(labels.poses[has_area(labels.poses.boxes)].by_image().items())
    if not groups:
        raise InputError(f"{path}: has no animal with a box; give the train.json that `awapose prepare custom` wrote")
    chosen = [groups[i] for i in np.random.default_rng(0).permutation(len(groups))[:MOST_PHOTOS]]
    folder, upright = labels.image_root or path.parent, labels.info.pixels == "upright"
    frames = (
        (poses, read_image(folder / labels.photos[i].file_name, upright=upright), poses.boxes) for i, poses in chosen
    )
    results = [(truth, found) for truth, _, found in tqdm(predictor.stream(frames), total=len(chosen), disable=None)]
    truth, found = (Poses.concatenate(column) for column in zip(*results, strict=True))
    rows = suggest(truth, found)
    return Correspondence(predictor.skeleton, labels.skeleton, tuple(r.sources for r in rows)), [
        r.distance for r in rows
    ]
