"""Which keypoints of one skeleton stand nearest to each keypoint of another."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from awapose_ext.errors import InputError, some
from awapose_ext.poses import Poses
from awapose_ext.skeletons.awa import AWA
from awapose_ext.skeletons.jrdb import JRDB
from awapose_ext.skeletons.skeleton import Skeleton, name_key
from awapose_ext.skeletons.sources import AP10K, COCO

Table = Mapping[str, tuple[str, ...]]
"""Target name to source names. A target that is absent, or has no names, has no counterpart."""


@dataclass(frozen=True)
class Correspondence:
    """A table resolved against two skeletons: for each target channel, the source channels to average."""

    source: Skeleton
    target: Skeleton
    rows: tuple[tuple[int, ...], ...]

    @classmethod
    def from_table(cls, source: Skeleton, target: Skeleton, table: Table) -> Correspondence:
        rows = {_channel(target, name): tuple(_channel(source, s) for s in sources) for name, sources in table.items()}
        if not any(rows.values()):
            raise InputError(f"no keypoint of {target.name!r} has a counterpart in {source.name!r}")
        return cls(source, target, tuple(rows.get(i, ()) for i in range(len(target))))

    @property
    def table(self) -> dict[str, tuple[str, ...]]:
        names = self.source.keypoints
        return {name: tuple(names[i] for i in row) for name, row in zip(self.target.keypoints, self.rows, strict=True)}

    def convert(self, poses: Poses) -> Poses:
        """Poses in the target skeleton: each point is the mean of its counterparts, and as confident as they are.

        A point without one has confidence 0. Averaging heatmaps, as the matched head does before it is trained, would
        put the midpoint of two shoulders on one of them.
        """
        weights = np.zeros((len(self.target), len(self.source)))
        for i, row in enumerate(self.rows):
            np.add.at(weights[i], list(row or range(len(self.source))), 1 / (len(row) or len(self.source)))
        matched = np.array([bool(row) for row in self.rows])
        return poses.with_(keypoints=weights @ poses.keypoints, scores=poses.scores @ weights.T * matched)

    def __str__(self) -> str:
        width = max(map(len, self.target.keypoints))
        return "\n".join(
            f"{name:<{width}}  <-  {' + '.join(sources) or '(no counterpart)'}" for name, sources in self.table.items()
        )


def _channel(skeleton: Skeleton, name: str) -> int:
    if name in skeleton.index:
        return skeleton.index[name]
    alike = [i for i, other in enumerate(skeleton.keypoints) if name_key(other) == name_key(name)]
    if len(alike) != 1:
        raise InputError(f"skeleton {skeleton.name!r} has no keypoint {name!r}; it has {some(skeleton.keypoints, 50)}")
    return alike[0]


def _each_side(table: Mapping[str, str]) -> Table:
    """Expand rows in which {0} is left or right, and {1} is L or R."""
    sides = (("left", "L"), ("right", "R"))
    return {name.format(*side): tuple(row.format(*side).split(" + ")) for name, row in table.items() for side in sides}


# Table 1 of the JRDB-Pose report, whose tenth row says "left hand" for the right one.
_COCO_TO_JRDB = {
    "head": "left_eye + right_eye",
    "center shoulder": "left_shoulder + right_shoulder",
    "center hip": "left_hip + right_hip",
    "{0} foot": "{0}_ankle",
    **{f"{{0}} {part}": f"{{0}}_{part}" for part in ("eye", "shoulder", "elbow", "wrist", "hip", "knee")},
}
_COCO_TO_AWA = {
    "nose": "nose",
    "upper_jaw": "nose",
    "{0}_eye": "{0}_eye",
    "{0}_earbase": "{0}_ear",
    "neck_base": "left_ear + right_ear",
    "neck_end": "left_shoulder + right_shoulder",
    "back_base": "left_shoulder + right_shoulder",
    "back_end": "left_hip + right_hip",
    "tail_base": "left_hip + right_hip",
    "front_{0}_thai": "{0}_shoulder",
    "front_{0}_knee": "{0}_elbow",
    "front_{0}_paw": "{0}_wrist",
    "back_{0}_thai": "{0}_hip",
    "back_{0}_knee": "{0}_knee",
    "back_{0}_paw": "{0}_ankle",
}
_AP10K_TO_AWA = {
    "nose": "Nose",
    "upper_jaw": "Nose",
    "{0}_eye": "{1}_Eye",
    "throat_end": "Neck",
    "neck_end": "Neck",
    "back_end": "Root of tail",
    "tail_base": "Root of tail",
    "front_{0}_thai": "{1}_Shoulder",
    "front_{0}_knee": "{1}_Elbow",
    "front_{0}_paw": "{1}_F_Paw",
    "back_{0}_thai": "{1}_Hip",
    "back_{0}_knee": "{1}_Knee",
    "back_{0}_paw": "{1}_B_Paw",
}
_SHIPPED = ((COCO, JRDB, _COCO_TO_JRDB), (COCO, AWA, _COCO_TO_AWA), (AP10K, AWA, _AP10K_TO_AWA))


def find_correspondence(source: Skeleton, target: Skeleton, table: Table | None = None) -> Correspondence:
    """Use the given table, or else the one shipped for these skeletons, or else pair equal names."""
    if table is not None:
        return Correspondence.from_table(source, target, table)
    source_names, target_names = (set(map(name_key, skeleton.keypoints)) for skeleton in (source, target))
    for known_source, known_target, shipped in _SHIPPED:
        if [source_names, target_names] == [set(map(name_key, s.keypoints)) for s in (known_source, known_target)]:
            return Correspondence.from_table(source, target, _each_side(shipped))
    if not source_names & target_names:
        raise InputError(
            f"skeletons {source.name!r} and {target.name!r} share no keypoint name, and no table is shipped for them. "
            "Give a correspondence file; `awapose suggest` writes one from labelled photos."
        )
    equal = {name: (name,) for name in target.keypoints if name_key(name) in source_names}
    return Correspondence.from_table(source, target, equal)
