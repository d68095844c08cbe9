"""Skeletons and the correspondences between them, by keypoint name. No torch."""

from awapose_ext.skeletons.awa import AWA
from awapose_ext.skeletons.correspondence import Correspondence, find_correspondence
from awapose_ext.skeletons.jrdb import JRDB
from awapose_ext.skeletons.skeleton import Skeleton
from awapose_ext.skeletons.sources import AP10K, COCO

BUILT_IN = {skeleton.name: skeleton for skeleton in (AWA, JRDB, COCO, AP10K)}

__all__ = ["AP10K", "AWA", "BUILT_IN", "COCO", "JRDB", "Correspondence", "Skeleton", "find_correspondence"]
