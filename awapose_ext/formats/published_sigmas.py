"""The OKS sigmas that are published for a skeleton, from the data set descriptions that MMPose installs."""

import ast
import re
from functools import cache

from awapose_ext.formats.model_index import package_data
from awapose_ext.skeletons import BUILT_IN, Skeleton
from awapose_ext.skeletons.skeleton import name_key

_SPELT_OUT = dict(l="left", r="right", f="front", b="back")
_WITH_OWN_SIGMAS = ("animalpose", "macaque", "atrw", "aic", "crowdpose", "halpe26", "coco_wholebody", "posetrack18")
"""Beside the built-in skeletons'. Most of the other descriptions have none."""


def _key(name: str) -> str:
    """AP-10K's own files have `left_front_paw` for MMPose's `L_F_Paw`."""
    return "_".join(_SPELT_OUT.get(word, word) for word in name_key(name).split("_"))


@cache
def _known() -> dict[frozenset[str], tuple[str, dict[str, float]]]:
    tables = [(skeleton.name, skeleton.keypoints, skeleton.sigmas) for skeleton in BUILT_IN.values() if skeleton.sigmas]
    for name in _WITH_OWN_SIGMAS:
        text = (package_data("mmpose") / "configs/_base_/datasets" / f"{name}.py").read_text("utf-8")
        names = tuple(re.findall(r"\bname='([^']+)'", text))
        tables.append((name, names, ast.literal_eval(re.findall(r"sigmas=(\[[^]]*])", text)[0])))
    return {
        frozenset(map(_key, names)): (name, dict(zip(map(_key, names), sigmas, strict=True)))
        for name, names, sigmas in reversed(tables)
    }


def published_sigmas(skeleton: Skeleton) -> tuple[str, tuple[float, ...]]:
    """The data set that has these keypoints, in any order, and its sigmas in theirs. Both are empty if none does."""
    keys = list(map(_key, skeleton.keypoints))
    name, sigmas = _known().get(frozenset(keys), ("", {}))
    return name, tuple(sigmas[key] for key in keys if sigmas)
