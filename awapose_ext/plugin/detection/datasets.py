"""Detection data sets of one class. A frame's boxes are worked out when it is asked for, which keeps loading quick."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from mmdet.registry import DATASETS
from mmengine.dataset import BaseDataset
from mmengine.logging import print_log

from awapose_ext.formats import jrdb_boxes, jrdb_layout
from awapose_ext.geometry import boxes, crops, cylinder
from awapose_ext.poses import NO_ID, Array, rows_by_image
from awapose_ext.preparation.data_settings import FRAMES_PER_VIEW, JRDBData, PreparedData, checked

_SAME_PERSON_IOU = 0.3


def _instances(found: Array, ignored: Array) -> list[dict[str, Any]]:
    flagged = [(box, flag) for flag, group in enumerate((found, ignored)) for box in group.tolist()]
    return [dict(bbox=box, bbox_label=0, ignore_flag=flag) for box, flag in flagged]


@DATASETS.register_module()
class PreparedDetectionDataset(BaseDataset):
    """The boxes of labels from `awapose prepare`, with or without keypoints. Crowds are ignore regions.

    `data` is a `PreparedData`.
    """

    METAINFO = dict(classes=("animal",))  # noqa: RUF012

    def __init__(
        self, data: Mapping[str, Any], split: Literal["train", "val", "test"] = "train", **options: Any
    ) -> None:
        self.settings = checked(data, PreparedData, "data")
        super().__init__(ann_file=str(self.settings.label_file(split)), **options)

    def load_data_list(self) -> list[dict[str, Any]]:
        prepared, samples = self.settings.open(Path(self.ann_file)), []
        photos = prepared.samples()
        for image_id, poses in prepared.labels.poses.by_image().items():
            photo, crowd = photos[image_id], poses.pose_scores == 0
            if not boxes.has_area(poses.boxes).all():
                print_log(f"{photo['img_path']}: left out, as it has an animal without a box", "current")
                continue
            width, height = photo["labelled_size"]
            instances = _instances(poses.boxes[~crowd], poses.boxes[crowd])
            samples.append(dict(photo, img_id=image_id, width=width, height=height, instances=instances))
        return samples


class _ByFrame:
    """Columns of one view, from which a frame's rows are picked."""

    def __init__(self, image_ids: Array, *columns: Array) -> None:
        self.rows, self.columns = rows_by_image(image_ids), columns

    def __getitem__(self, image_id: int) -> list[Array]:
        return [column[self.rows.get(image_id, slice(0))] for column in self.columns]


def without_pose(labelled: Array, numbers: Array, posed: Array, tracks: Array, width: int | None) -> Array:
    """Those of a frame's (B, 4) labelled boxes that belong to none of its (P, 4) poses' boxes.

    A pose's track id is not always its box's number. So a pose owns the box of that number if the two overlap, and
    otherwise the one that it overlaps most.
    """
    if not len(labelled):
        return labelled
    overlap = cylinder.iou(posed[:, None], labelled[None], width)
    named = (tracks[:, None] == numbers) & (numbers != NO_ID) & (overlap > 0)
    free = np.where(named.any(axis=0), 0, overlap)[~named.any(axis=1)]
    owned = named.any(axis=0)
    owned[free.argmax(axis=1)[free.max(axis=1) > _SAME_PERSON_IOU]] = True
    return labelled[~owned]


@DATASETS.register_module()
class JRDBDetectionDataset(BaseDataset):
    """JRDB-Pose as downloaded, with boxes derived from the poses. People who have only a box are ignore regions.

    In training a box across the seam passes the right edge, and `RandomCyclicShift` deals with it. In test mode its two
    parts are ignore regions, since the stock detector and metric take the panorama as flat.

    Args:
        data: See `JRDBData`.
    """

    METAINFO = dict(classes=("person",))  # noqa: RUF012

    def __init__(
        self, data: Mapping[str, Any], split: Literal["train", "val", "test", "all"] = "train", **options: Any
    ) -> None:
        self.settings = settings = checked(data, JRDBData, "data")
        self.views = settings.views(split)
        self.frames: list[tuple[int, int, str]] = []
        self.posed, self.boxed = [], []
        for position, view in enumerate(self.views):
            labels, size = settings.read(view, split), (view.width, jrdb_layout.HEIGHT)
            joints = cylinder.wrap_points(labels.poses.keypoints, view.cylinder)
            around = crops.person_boxes(joints, size, view.cylinder, settings.margin)
            self.posed.append(_ByFrame(labels.poses.image_ids, around, labels.poses.track_ids, labels.crowd))
            self.frames += [(position, image_id, name) for image_id, name in labels.frames.items()]
            if path := jrdb_layout.box_file(Path(settings.root), view):
                found = jrdb_boxes.read_boxes(path)
                self.boxed.append(_ByFrame(found.image_ids, found.boxes, found.numbers))
            else:
                self.boxed.append(_ByFrame(np.zeros(0), np.zeros((0, 4)), np.zeros(0)))
                print_log(
                    f"{view.stem}: no box labels, so people without a pose are background", "current", logging.WARNING
                )
        super().__init__(serialize_data=False, **options)

    def load_data_list(self) -> range:
        return range(len(self.frames))

    def get_data_info(self, idx: int) -> dict[str, Any]:
        position, image_id, name = self.frames[self.data_list[idx]]
        view, (posed, tracks, crowd) = self.views[position], self.posed[position][image_id]
        labelled, numbers = self.boxed[position][image_id]
        ignored = np.concatenate([without_pose(labelled, numbers, posed, tracks, view.cylinder), posed[crowd]])
        posed = posed[~crowd & boxes.has_area(posed)]
        if self.test_mode and view.cylinder:
            cut = cylinder.crosses_seam(posed, view.cylinder)
            posed, ignored = posed[~cut], cylinder.split_boxes(np.concatenate([ignored, posed[cut]]), view.cylinder)
        return dict(
            img_id=position * FRAMES_PER_VIEW + image_id,
            img_path=str(Path(self.settings.root, "images", name)),
            sample_idx=idx % len(self),
            width=view.width,
            height=jrdb_layout.HEIGHT,
            labelled_size=(view.width, jrdb_layout.HEIGHT),
            cylinder=view.cylinder,
            instances=_instances(posed, ignored),
        )
