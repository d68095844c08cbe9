"""Metrics that collect one pose a sample, and leave the computing to `scoring`, as `awapose evaluate` does.

They find the labels through the test-mode data set's meta-info, so the data is named in one place.
"""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from mmpose.registry import METRICS

from awapose_ext.errors import InputError
from awapose_ext.formats.coco import read_labels
from awapose_ext.formats.jrdb_layout import View, pose_file
from awapose_ext.formats.jrdb_submission import as_submitted, write_view
from awapose_ext.formats.labels import Info
from awapose_ext.formats.outputs import Outputs, located
from awapose_ext.formats.poses_file import Predictions, writing_poses
from awapose_ext.geometry import cylinder
from awapose_ext.poses import Poses
from awapose_ext.preparation.data_settings import FRAMES_PER_VIEW
from awapose_ext.scoring import pckb
from awapose_ext.scoring.jrdb import score_jrdb
from awapose_ext.scoring.keypoint_files import evaluate_keypoints
from awapose_ext.scoring.keypoints import BY_POINT, RANKED
from awapose_ext.scoring.matching import match, trained_on_warning
from awapose_ext.skeletons import JRDB
from awapose_ext.tracking.selection import POSE_THRESHOLD, pose_scores, select_poses


class _PosesMetric(BaseMetric):
    def __init__(self, dump: str | None = None, overwrite: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.dump, self.overwrite = None if dump is None else Path(dump), overwrite

    def dumped_files(self, dump: Path) -> dict[Path, Path]:
        """Each file to write, and the label file that it is for."""
        raise NotImplementedError

    def claim(self, dump: Path) -> Outputs:
        files = self.dumped_files(dump)
        folder, boxes = next(iter(files)).parent, Path(self.labels.get("boxes") or "")
        return Outputs(
            folder,
            {path: [located(labels, folder)] for path, labels in files.items()},
            overwrite=self.overwrite,
            reads=[*files.values(), *([boxes, *boxes.glob("*.json")] if self.labels.get("boxes") else [])],
            advice="Give the evaluator another `dump`, or `overwrite=True`.",
        )

    @property
    def labels(self) -> dict[str, Any]:
        if "labels" not in (self.dataset_meta or {}):
            raise InputError(f"{type(self).__name__} needs one of awapose_ext's data sets, with test_mode=True")
        return self.dataset_meta["labels"]

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        if self.dump and not self.results:
            self.claim(self.dump)  # now, and not after the last batch
        for sample in data_samples:
            found = sample["pred_instances"]
            arrays = [found[key][0] for key in ("keypoints", "keypoint_scores", "bboxes", "bbox_scores")]
            self.results.append((*arrays, sample["img_id"], sample["id"]))

    @staticmethod
    def collect(results: list[tuple[Any, ...]], keypoint_count: int) -> Poses:
        if not results:
            return Poses.empty(keypoint_count)
        keypoints, scores, boxes, box_scores, image_ids, ids = map(np.array, zip(*results, strict=True))
        overall = pose_scores(box_scores, scores := scores.clip(0, 1))
        return Poses.of(keypoints, scores, boxes=boxes, pose_scores=overall, image_ids=image_ids, ids=ids)


@METRICS.register_module()
class PCKBMetric(_PosesMetric):
    """Both readings of PCKB and the scores of `awapose evaluate keypoints`, over every animal in the label file.

    Args:
        dump: Write the predictions to this poses.json, for which `awapose evaluate` gives the same scores.
        overwrite: Let it replace a file that is not the dump for the same labels.
        breakdown: Also report each keypoint, each species, and each species by keypoint.
    """

    default_prefix = "awa"

    def __init__(self, breakdown: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.breakdown = breakdown

    def dumped_files(self, dump: Path) -> dict[Path, Path]:
        return {dump: Path(self.labels["file"])}

    def compute_metrics(self, results: list[tuple[Any, ...]]) -> dict[str, float]:
        path = Path(self.labels["file"])
        labels = read_labels(path)
        poses, info = self.collect(results, len(labels.skeleton)), Info(pixels=labels.info.pixels, label_ids=True)
        if self.dump:
            with (
                self.claim(self.dump).writing(),
                writing_poses(self.dump, labels.skeleton, info, label_ids=True) as writer,
            ):
                for image_id, found in poses.by_image().items():
                    writer.add(
                        labels.photos[image_id].with_(trained_on=image_id in self.labels.get("trained_on", ())), found
                    )
        errors = pckb.point_errors(labels.poses, match(labels.poses, poses, use_ids=True)[0].keypoints)
        general = evaluate_keypoints(path, Predictions(poses, None, None, info), "the predictions")
        own = general.scoring.tables(intervals=False)
        scores = pckb.overall(errors) | {key: own["overall"][key] for key in (*RANKED, *BY_POINT)}
        print_log(general.sigma_note, "current")
        if trained_on := [labels.photos[i].file_name for i in self.labels.get("trained_on", ())]:
            print_log(trained_on_warning(trained_on, len(labels.photos)), "current", logging.WARNING)
            scores["photos-trained-on"] = len(trained_on)
        if self.breakdown:
            tables = pckb.summarise(errors, labels.skeleton, labels.species)
            rows = {f"{table}/{name}": row for table in ("keypoints", "species") for name, row in tables[table].items()}
            for species, table in tables["species_by_keypoint"].items():
                rows |= {f"species/{species}/{name}": row for name, row in table.items()}
            scores |= {
                f"{name}/{key}": row[key] for name, row in rows.items() if row["points"] for key in pckb.MEASURES
            }
        return scores


@METRICS.register_module()
class JRDBPoseMetric(_PosesMetric):
    """OSPA, AP, OKS-AP and OKS-AP50 over every frame of the data set, also those in which nothing was detected.

    Args:
        dump: Write the predictions to this folder, one submission file a sequence.
        overwrite: Let it replace files that are not the dump for the same labels.
        pose_threshold: The least score for a pose from a detector's box. Poses from label boxes are all kept.
    """

    default_prefix = "jrdb"

    def __init__(self, pose_threshold: float = POSE_THRESHOLD, **options: Any) -> None:
        super().__init__(**options)
        self.pose_threshold = pose_threshold

    def dumped_files(self, dump: Path) -> dict[Path, Path]:
        root = Path(self.labels["root"])
        return {dump / f"{stem}.json": pose_file(root, View.from_stem(stem)) for stem in self.labels["frames"]}

    def compute_metrics(self, results: list[tuple[Any, ...]]) -> dict[str, float]:
        poses, root, found = self.collect(results, len(JRDB)), Path(self.labels["root"]), {}
        for position, stem in enumerate(self.labels["frames"]):
            view, own = View.from_stem(stem), poses[poses.image_ids // FRAMES_PER_VIEW == position]
            own = own.with_(
                image_ids=own.image_ids % FRAMES_PER_VIEW, keypoints=cylinder.wrap_points(own.keypoints, view.cylinder)
            )
            if self.labels["boxes"]:
                kept = [
                    select_poses(each, JRDB, self.pose_threshold, view.cylinder) for each in own.by_image().values()
                ]
                own = Poses.concatenate([own[:0], *kept])
            found[view] = own
        if self.dump:
            with self.claim(self.dump).writing():
                for view, own in found.items():
                    write_view(self.dump, view, own)
        predictions = {view.stem: as_submitted(view, own) for view, own in found.items()}
        scores = score_jrdb(root, predictions, frames=self.labels["frames"], tracking=False, breakdown=False)
        for name, row in scores["sequences"].items():
            print_log(f"{name}: " + "  ".join(f"{key} {value:.4f}" for key, value in row.items()), "current")
        return dict(scores["overall"])
