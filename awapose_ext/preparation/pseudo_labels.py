"""A slow model's confident predictions as training labels, from which a fast one can learn."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from awapose_ext.errors import InputError, naming
from awapose_ext.formats.labels import Labels, Photo, as_labelled
from awapose_ext.formats.poses_file import Predictions, read_predictions
from awapose_ext.formats.recording import ASSUMED_RATE
from awapose_ext.formats.video_frames import FrameSources, keep_frame, plain_name
from awapose_ext.geometry import boxes
from awapose_ext.poses import Array, Poses
from awapose_ext.preparation.duplicates import Glimpses, copy_source
from awapose_ext.preparation.outcome import LeftOut
from awapose_ext.preparation.photo_search import find_photos
from awapose_ext.preparation.splits import Split
from awapose_ext.preparation.survey import survey
from awapose_ext.scoring.matching import in_order
from awapose_ext.tracking.search import USUAL_GROWTH, box_growth, confidence

MOST_PHOTOS = 1000
"""From one result. Neighbouring frames teach little more, and each costs training time."""
_SURE_POSE, _SURE_POINT, _LEAST = 0.75, 0.4, 0.3
"""Shares of the result's best confidence, and the least that will do whatever that is."""
_NEAR_SECONDS = 2
_SAME_POSE = 0.08
"""Wider than between labels, since a prediction has its own error."""
_NEAR_HELD_OUT = "predicted photos that are in validation or test, or near them"


def _confident(result: Predictions, labels: Labels, left_out: LeftOut) -> Poses:
    """The photos on which every pose is sure, with only its sure points, and boxes like the labels'."""
    poses = in_order(result, labels.skeleton)
    sure = confidence(poses.scores)
    best = float(np.quantile(sure, 0.95)) if len(poses) else 0
    doubtful = np.unique(poses.image_ids[~(sure >= max(_SURE_POSE * best, _LEAST))])
    for i in doubtful.tolist():
        left_out["predicted photos that the model is unsure of"].append((result.photos or {})[i].file_name)
    poses = poses[~np.isin(poses.image_ids, doubtful)]
    poses = as_labelled(poses.with_(scores=2 * (poses.scores >= _SURE_POINT * best), pose_scores=1, track_ids=-1))
    tight = boxes.around(poses.keypoints, poses.scores > 0)
    growth = box_growth(labels.poses[labels.posed]) or USUAL_GROWTH
    margin = np.maximum((growth - 1) * boxes.sizes(tight).max(axis=1, initial=0), 2) / 2
    return poses.with_(boxes=tight + margin[:, None] * [-1, -1, 1, 1])[poses.scores.any(axis=1)]


def _spread(ids: Sequence[int], photos: Mapping[int, Photo], left_out: LeftOut) -> list[int]:
    places = set(np.linspace(0, len(ids) - 1, min(len(ids), MOST_PHOTOS)).round().astype(int).tolist())
    if others := [photos[i].file_name for place, i in enumerate(ids) if place not in places]:
        left_out[f"predicted photos past {MOST_PHOTOS:,} of one result"] += others
    return [ids[place] for place in sorted(places)]


def _far_from_held_out(ids: list[int], video: str, rate: float, labels: Labels, split: Split) -> list[int]:
    """A video that is held out whole gives no frame. One that is also trained on gives those at a distance."""
    own = {
        name: [p for i in each if plain_name((p := labels.photos[i]).video) == plain_name(video)]
        for name, each in split.items()
    }
    numbers = [re.match(r"\D*([0-9]{1,12})", Path(photo.file_name).name) for photo in own["val"] + own["test"]]
    if numbers and not (own["train"] and all(numbers)):
        return []
    near = np.abs(np.array(ids)[:, None] - [int(number[1]) for number in numbers if number]) <= _NEAR_SECONDS * rate
    return np.array(ids)[~near.any(axis=1)].tolist()


def _paths(
    path: Path,
    result: Predictions,
    ids: list[int],
    labels: Labels,
    split: Split,
    frames: Path,
    images: Path | None,
    left_out: LeftOut,
) -> Iterator[tuple[int, Path]]:
    """The file of each of these photos that is used. A video's frames are written into `frames`."""
    photos = result.photos or {}
    if result.info.image_root is not None:
        ids, root = _spread(ids, photos, left_out), Path(result.info.image_root)
        folder, found = find_photos(path, [photos[i].file_name for i in ids], root if root.is_dir() else images)
        left_out.add_missing(
            [photos[i].file_name for i in ids if photos[i].file_name not in found], len(ids), folder, skip=False
        )
        yield from ((i, found[photos[i].file_name]) for i in ids)
        return
    video = result.info.video or photos[ids[0]].file_name.rpartition("#")[0]
    if Path(video).is_dir() and video:
        raise InputError(f"{path}: is for a folder of frames; predict on it without --frames, and give that poses.json")
    far = _far_from_held_out(ids, stem := Path(video).stem, result.info.fps or ASSUMED_RATE, labels, split)
    if near := [photos[i].file_name for i in sorted(set(ids) - set(far))]:
        left_out[_NEAR_HELD_OUT] += near
    sources = FrameSources(path, images)
    for photo in [sources.photo(i, video, i) for i in _spread(far, photos, left_out)]:
        folder = frames / f"{plain_name(stem)}_predicted"
        yield photo.id, keep_frame(folder, f"img{photo.id:06d}", ".jpg", sources.frames[photo.id]())


def add_pseudo_labels(
    results: Sequence[Path],
    labels: Labels,
    split: Split,
    thumbnails: Mapping[int, Array],
    frames: Path,
    images: Path | None,
    left_out: LeftOut,
) -> Labels:
    """The labels, and after them photos that are marked as model-labelled. None is like a validation or test photo."""
    if not results:
        return labels
    held = labels.subset(split["val"] + split["test"])
    held_sources = {copy_source(photo).rpartition("/")[2] for photo in held.photos.values()} - {""}
    held_glimpses, whole = Glimpses.of(held, thumbnails), labels
    for path in results:
        result = read_predictions(path)
        if result.photos is None or result.info.source != "predictions" or result.info.panorama:
            raise InputError(f"{path}: --pseudo takes a result of `awapose predict`, without --panorama")
        with naming(path):
            poses = _confident(result, labels, left_out)
        if not len(poses):
            raise InputError(f"{path}: has no pose that the model is sure of")
        paths = dict(_paths(path, result, np.unique(poses.image_ids).tolist(), labels, split, frames, images, left_out))
        looks, photos = survey(list(paths.values())), {}
        for i, file in paths.items():
            look, stated = looks[file], result.photos[i]
            if look.size_in("upright") != (stated.width, stated.height):
                raise InputError(f"{file}: is not of the size that {path} has for it; predict again")
            name = os.path.relpath(file, labels.info.image_root)
            photos[i] = Photo(
                i, name, stated.width, stated.height, labels.skeleton.name, "", look.pixel_hash, model_labelled=True
            )
        if not photos:
            continue
        own = replace(labels, photos=photos, poses=poses).subset(photos)
        near = set(
            Glimpses.of(own, {i: looks[paths[i]].thumbnail for i in photos})
            .near(held_glimpses, _SAME_POSE)[:, 0]
            .tolist()
        )
        known, first_id = {photo.pixel_hash for photo in whole.photos.values()}, max(whole.photos) + 1
        new_ids: dict[int, int] = {}
        for row, (i, photo) in enumerate(photos.items()):
            if row in near or copy_source(photo).rpartition("/")[2] in held_sources:
                left_out[_NEAR_HELD_OUT].append(result.photos[i].file_name)
            elif photo.pixel_hash in known:
                left_out["predicted photos that have labels already"].append(result.photos[i].file_name)
            elif looks[paths[i]].orientation != 1 and labels.info.pixels == "stored":
                left_out["predicted photos with an EXIF rotation, which the labels ignore"].append(photo.file_name)
            else:
                new_ids[i] = first_id + len(new_ids)
        added = own.subset(new_ids).poses
        added = added.with_(
            image_ids=[new_ids[i] for i in added.image_ids.tolist()], ids=len(whole.poses) + 1 + np.arange(len(added))
        )
        whole = replace(
            whole,
            photos=whole.photos | {new: photos[i].with_(id=new) for i, new in new_ids.items()},
            poses=Poses.concatenate([whole.poses, added]),
        )
    return whole
