"""JRDB-Pose's 17 joints, named as in the label files."""

from awapose_ext.skeletons.sides import infer_pairs
from awapose_ext.skeletons.skeleton import Skeleton, chains

_SIGMAS = {
    "head": 0.079,
    "right eye": 0.025,
    "left eye": 0.025,
    "right shoulder": 0.079,
    "center shoulder": 0.026,
    "left shoulder": 0.079,
    "right elbow": 0.072,
    "left elbow": 0.072,
    "center hip": 0.107,
    "right wrist": 0.062,
    "right hip": 0.107,
    "left hip": 0.107,
    "left wrist": 0.062,
    "right knee": 0.087,
    "left knee": 0.087,
    "right foot": 0.089,
    "left foot": 0.089,
}
_NAMES = tuple(_SIGMAS)

JRDB = Skeleton(
    name="jrdb",
    keypoints=_NAMES,
    flip_pairs=infer_pairs(_NAMES)[0],
    edges=chains(
        "right eye > left eye",
        "head > center shoulder > center hip",
        *(f"center shoulder > {side} shoulder > {side} elbow > {side} wrist" for side in ("left", "right")),
        *(f"center hip > {side} hip > {side} knee > {side} foot" for side in ("left", "right")),
    ),
    upper_body=tuple(name for name in _NAMES if not name.endswith(("hip", "knee", "foot"))),
    sigmas=tuple(_SIGMAS.values()),
)
