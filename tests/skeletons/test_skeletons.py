import pickle
import tarfile

import numpy as np
import pytest
from mmpose.datasets.datasets.utils import parse_pose_metainfo
from runners import STOCK_POSE

from awapose_ext.errors import InputError
from awapose_ext.poses import Poses
from awapose_ext.skeletons import AP10K, AWA, BUILT_IN, COCO, JRDB, Skeleton, find_correspondence


def test_awa_has_the_releases_flip_pairs_and_halves():
    pairs = "3-4 5-10 6-11 7-12 8-13 9-14 24-27 25-29 26-28 30-35 31-34 32-33 37-38"
    assert [f"{i}-{j}" for i, j in enumerate(AWA.flip_indices) if i < j] == pairs.split()
    assert AWA.upper_body == AWA.keypoints[:22]


def test_awa_has_the_releases_names_and_edges(shared_data):
    with tarfile.open(shared_data / "awa/AwA-Pose.tar.xz") as archive:
        names = archive.extractfile("AwA-Pose/Annotations/class_names.txt").read().decode().split()
        edges = pickle.load(archive.extractfile("AwA-Pose/Annotations/skeleton.pkl"))
    assert list(AWA.keypoints) == names[1:]
    assert sorted(map(sorted, AWA.edge_indices)) == sorted(map(sorted, edges))


@pytest.mark.parametrize("skeleton", [COCO, AP10K])
def test_the_sources_agree_with_mmpose(skeleton):
    stock = parse_pose_metainfo(dict(from_file=str(STOCK_POSE / f"_base_/datasets/{skeleton.name}.py")))
    found = Skeleton.from_dataset_meta(stock)
    assert (found.keypoints, set(found.flip_pairs)) == (skeleton.keypoints, set(skeleton.flip_pairs))


@pytest.mark.parametrize("skeleton", [*BUILT_IN.values(), Skeleton("s", ("fr", "fl"), (("fl", "fr"),))])
def test_a_skeleton_survives_mmposes_meta_info(skeleton):
    back = Skeleton.from_dataset_meta(parse_pose_metainfo(skeleton.to_metainfo()))
    assert (back.keypoints, back.edges, set(back.flip_pairs)) == (
        skeleton.keypoints,
        skeleton.edges,
        set(skeleton.flip_pairs),
    )


@pytest.mark.parametrize(("source", "target"), [(COCO, JRDB), (COCO, AWA), (AP10K, AWA)])
def test_shipped_tables_are_mirror_symmetric(source, target):
    rows = find_correspondence(source, target).rows
    for i, row in enumerate(rows):
        assert {source.flip_indices[j] for j in row} == set(rows[target.flip_indices[i]])
    assert (
        source.index[source.flip_pairs[0][0]]
        in rows[next(i for i, n in enumerate(target.keypoints) if "left" in n and "eye" in n)]
    )


def test_other_skeletons_pair_equal_names_or_are_refused():
    source, target = Skeleton("a", ("Tail Base", "nose")), Skeleton("b", ("nose", "horn", "tail_base"))
    assert find_correspondence(source, target).rows == ((1,), (), (0,))
    with pytest.raises(InputError, match="share no keypoint name"):
        find_correspondence(source, Skeleton("c", ("wing",)))
    with pytest.raises(InputError, match="no keypoint 'snout'"):
        find_correspondence(source, target, {"nose": ("snout",)})


def test_converted_poses_are_means_and_unmatched_points_have_no_confidence():
    poses = Poses.of(np.arange(34).reshape(1, 17, 2), np.linspace(0.1, 0.9, 17))
    assert find_correspondence(COCO, JRDB).convert(poses).keypoints[0, 4].tolist() == [11, 12]
    assert find_correspondence(COCO, AWA).convert(poses).scores[0, AWA.index["tail_end"]] == 0
