"""Top-down data sets.

They keep their poses in a few arrays, not in a dict each as MMPose's do: that loads several times faster, and
dataloader workers share it without copying. Boxes are not cut to the image, which would change a PCKB diagonal and
split people at the seam.
"""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from mmengine.dataset import BaseDataset
from mmengine.logging import print_log
from mmpose.datasets.datasets.utils import parse_pose_metainfo
from mmpose.registry import DATASETS

from awapose_ext.errors import InputError
from awapose_ext.formats import jrdb_boxes, jrdb_layout
from awapose_ext.formats.jrdb_layout import View
from awapose_ext.formats.jrdb_poses import PoseLabels
from awapose_ext.geometry import boxes, crops, cylinder
from awapose_ext.poses import Poses
from awapose_ext.preparation.data_settings import FRAMES_PER_VIEW, JRDBData, PreparedData, checked
from awapose_ext.preparation.directions import faces_any_way
from awapose_ext.skeletons import AWA, JRDB, Skeleton
from awapose_ext.tracking import search
from awapose_ext.tracking.selection import DETECTION_THRESHOLD, select_boxes

_SAMPLE_META = ("dataset_name", "upper_body_ids", "lower_body_ids", "flip_pairs", "flip_indices", "skeleton_links")


class PosesDataset(BaseDataset):
    """One sample for each row of `poses`. `images` maps an image id to the keys that describe its file."""

    def __init__(
        self,
        poses: Poses,
        images: Mapping[int, Mapping[str, Any]],
        skeleton: Skeleton,
        labels_meta: Mapping[str, Any],
        data_mode: Literal["topdown"] = "topdown",
        **options: Any,
    ) -> None:
        if data_mode != "topdown":
            raise InputError(f"{type(self).__name__} is top-down only; got data_mode={data_mode!r}")
        self.poses, self.images = poses, images
        super().__init__(serialize_data=False, **options)
        self._metainfo = parse_pose_metainfo(skeleton.to_metainfo())
        if self.test_mode:  # for the metric. A training set's meta-info goes into checkpoints, so it has no paths.
            self._metainfo["labels"] = dict(labels_meta)

    whole_images = False

    @cached_property
    def box_growth(self) -> float | None:
        return None if self.whole_images else search.box_growth(self.poses)

    def load_data_list(self) -> range:
        return range(len(self.poses))

    def get_data_info(self, idx: int) -> dict[str, Any]:
        row, poses = self.data_list[idx], self.poses
        one, image_id = slice(row, row + 1), int(poses.image_ids[row])
        return dict(
            id=int(poses.ids[row]),
            img_id=image_id,
            sample_idx=idx % len(self),
            dataset_size=len(self),
            bbox=poses.boxes[one].astype(np.float32),
            bbox_score=poses.pose_scores[one].astype(np.float32),
            keypoints=poses.keypoints[one].astype(np.float32),
            keypoints_visible=(poses.scores[one] > 0).astype(np.float32),
            dataset_keypoint_weights=self._metainfo["dataset_keypoint_weights"],
            **self.images[image_id],
            **{key: self._metainfo[key] for key in _SAMPLE_META},
        )


def _report_dropped(count: int, source: object, why: str) -> None:
    if count:
        print_log(f"{source}: left out {count:,} poses {why}", "current")


@DATASETS.register_module()
class PreparedPoseDataset(PosesDataset):
    """Labels from `awapose prepare`, with the skeleton that they hold.

    Args:
        data: See `PreparedData`. With `split` it picks the label file.
        ann_file, data_root, data_prefix: MMPose's usual way to name the file and the photos' folder. They come first.
    """

    def __init__(
        self,
        data: Mapping[str, Any] | None = None,
        split: Literal["train", "val", "test"] = "train",
        ann_file: str | None = None,
        data_root: str | None = None,
        data_prefix: Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        settings = checked(data, PreparedData, "data")
        settings.root = data_root or settings.root
        path = Path(settings.root, ann_file) if ann_file else settings.label_file(split)
        prepared = settings.open(path, str(Path(settings.root, data_prefix["img"])) if data_prefix else None)
        self.check_skeleton(prepared.skeleton, path)
        poses = prepared.subjects(chosen := settings.chosen_boxes(path))
        self.whole_images = chosen == "image"
        _report_dropped(len(prepared.labels.poses) - len(poses), path, "without a box or a visible point")
        may_flip = bool(prepared.skeleton.flip_pairs) if settings.flip is None else settings.flip
        turns = faces_any_way(poses) if settings.rotation == "auto" else settings.rotation == "any"
        if turns and split == "train":
            print_log(f"{path}: the animals face any way, so training turns them by any angle", "current")
        images = {i: dict(sample, may_flip=may_flip, any_direction=turns) for i, sample in prepared.samples().items()}
        super().__init__(poses, images, prepared.skeleton, dict(file=str(path)), **options)

    def check_skeleton(self, skeleton: Skeleton, path: Path) -> None:
        """Any skeleton will do."""


@DATASETS.register_module()
class AwAPoseDataset(PreparedPoseDataset):
    """AwA-Pose, from `awapose prepare awa`."""

    def check_skeleton(self, skeleton: Skeleton, path: Path) -> None:
        if not skeleton.same_keypoints(AWA):
            raise InputError(f"{path}: its keypoints are not AwA-Pose's 39; use the config that `prepare custom` wrote")


@DATASETS.register_module()
class JRDBPoseDataset(PosesDataset):
    """JRDB-Pose as downloaded. A pose across the seam is made whole, so its x and its box may pass the right edge.

    Args:
        data: See `JRDBData`.
        split: 'train', 'val' or 'all'. 'test' is 'val', on `data.boxes` where that is set.
        detection_threshold: The least score for one of `data.boxes`.
    """

    def __init__(
        self,
        data: Mapping[str, Any],
        split: Literal["train", "val", "test", "all"] = "train",
        detection_threshold: float = DETECTION_THRESHOLD,
        **options: Any,
    ) -> None:
        settings = checked(data, JRDBData, "data")
        views = settings.views(split)
        detected = jrdb_boxes.read_detections(Path(settings.boxes), views) if settings.boxes and split == "test" else {}
        parts, images, frames = [], {}, {}
        for position, view in enumerate(views):
            labels, first = settings.read(view, split), position * FRAMES_PER_VIEW
            if detected:
                poses = _from_detections(detected[view], labels, view, detection_threshold)
            else:
                poses = _from_labels(labels, view, settings.margin)
            parts.append(poses.with_(image_ids=first + poses.image_ids))
            frames[view.stem] = list(labels.frames)
            for image_id, name in labels.frames.items():
                images[first + image_id] = dict(
                    img_path=f"{Path(settings.root)}/images/{name}",
                    labelled_size=(view.width, jrdb_layout.HEIGHT),
                    cylinder=view.cylinder,
                    may_flip=settings.flip,
                )
        meta = dict(root=settings.root, frames=frames, boxes=settings.boxes if detected else None)
        super().__init__(Poses.concatenate(parts), images, JRDB, meta, **options)


def _from_labels(labels: PoseLabels, view: View, margin: float) -> Poses:
    width, poses = view.cylinder, labels.poses
    wrapped = cylinder.wrap_points(poses.keypoints, width)
    around = crops.person_boxes(wrapped, (view.width, jrdb_layout.HEIGHT), width, margin)
    poses = poses.with_(keypoints=cylinder.nearest_points(wrapped, boxes.centres(around), width), boxes=around)
    usable = boxes.has_area(around) & ~labels.crowd
    _report_dropped(int((~usable).sum()), view.stem, "that are crowds or have no extent inside the image")
    return poses[usable]


def _from_detections(found: jrdb_boxes.Detections, labels: PoseLabels, view: View, threshold: float) -> Poses:
    parts = [Poses.empty(len(JRDB))]
    for image_id in labels.frames:
        if image_id in found:
            kept = select_boxes(found[image_id], threshold, view.cylinder)
            blank = np.zeros((len(kept), len(JRDB), 2))
            parts.append(Poses.of(blank, 0, boxes=kept[:, :4], pose_scores=kept[:, 4], image_ids=image_id))
    return Poses.concatenate(parts)
