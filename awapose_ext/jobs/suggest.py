"""The job behind `awapose suggest`: run a source model on labelled photos, and match its keypoints to the labels'."""

from pathlib import Path

import numpy as np
from tqdm import tqdm

from awapose_ext.errors import InputError
from awapose_ext.poses import Poses
from awapose_ext.predictor import Predictor
from awapose_ext.preparation.prepared_set import PreparedSet
from awapose_ext.preparation.suggestion import suggest
from awapose_ext.skeletons import Correspondence

MOST_PHOTOS = 200


def suggest_from(path: Path, predictor: Predictor) -> tuple[Correspondence, list[float]]:
    """The suggestion for a prepared label file, and each row's median distance in box diagonals."""
    prepared = PreparedSet.open(path)
    groups = list(prepared.subjects().by_image().items())
    if not groups:
        raise InputError(f"{path}: has no animal with a box; give the train.json that `awapose prepare custom` wrote")
    chosen = [groups[i] for i in np.random.default_rng(0).permutation(len(groups))[:MOST_PHOTOS]]
    frames = ((poses, prepared.read_photo(i), poses.boxes) for i, poses in chosen)
    results = [(truth, found) for truth, _, found in tqdm(predictor.stream(frames), total=len(chosen), disable=None)]
    truth, found = (Poses.concatenate(column) for column in zip(*results, strict=True))
    rows = suggest(truth, found)
    table = Correspondence(predictor.skeleton, prepared.skeleton, tuple(row.sources for row in rows))
    return table, [row.distance for row in rows]
