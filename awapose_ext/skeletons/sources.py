"""The skeletons of the published checkpoints that training starts from, named as MMPose names them."""

from awapose_ext.skeletons.sides import infer_pairs
from awapose_ext.skeletons.skeleton import Skeleton, chains

_SIDES = ("left", "right")
_COCO_SIGMAS = dict(eye=0.025, ear=0.035, shoulder=0.079, elbow=0.072, wrist=0.062, hip=0.107, knee=0.087, ankle=0.089)
_COCO = ("nose", *(f"{side}_{part}" for part in _COCO_SIGMAS for side in _SIDES))

COCO = Skeleton(
    name="coco",
    keypoints=_COCO,
    flip_pairs=infer_pairs(_COCO)[0],
    edges=chains(
        *(f"left_{part} > right_{part}" for part in ("eye", "shoulder", "hip")),
        *(f"nose > {side}_eye > {side}_ear > {side}_shoulder > {side}_elbow > {side}_wrist" for side in _SIDES),
        *(f"{side}_shoulder > {side}_hip > {side}_knee > {side}_ankle" for side in _SIDES),
    ),
    upper_body=_COCO[:11],
    sigmas=(0.026, *(sigma for sigma in _COCO_SIGMAS.values() for _ in _SIDES)),
)

_AP10K = (
    *("L_Eye", "R_Eye", "Nose", "Neck", "Root of tail"),
    *(f"{side}_{part}" for side in "LR" for part in ("Shoulder", "Elbow", "F_Paw")),
    *(f"{side}_{part}" for side in "LR" for part in ("Hip", "Knee", "B_Paw")),
)

AP10K = Skeleton(
    name="ap10k",
    keypoints=_AP10K,
    flip_pairs=infer_pairs(_AP10K)[0],
    edges=chains(
        "Nose > L_Eye > R_Eye > Nose > Neck > Root of tail",
        *(f"Neck > {side}_Shoulder > {side}_Elbow > {side}_F_Paw" for side in "LR"),
        *(f"Root of tail > {side}_Hip > {side}_Knee > {side}_B_Paw" for side in "LR"),
    ),
    sigmas=(0.025, 0.025, 0.026, 0.035, 0.035, *(0.079, 0.072, 0.062) * 2, *(0.107, 0.087, 0.089) * 2),
)
