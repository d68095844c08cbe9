"""AwA-Pose's 39 keypoints. Left and right are the animal's own; 'thai' is the release's spelling of thigh."""

from awapose_ext.skeletons.sides import infer_pairs
from awapose_ext.skeletons.skeleton import Skeleton, chains

_UPPER = (
    *("nose", "upper_jaw", "lower_jaw", "mouth_end_right", "mouth_end_left"),
    *("right_eye", "right_earbase", "right_earend", "right_antler_base", "right_antler_end"),
    *("left_eye", "left_earbase", "left_earend", "left_antler_base", "left_antler_end"),
    *("neck_base", "neck_end", "throat_base", "throat_end", "back_base", "back_end", "back_middle"),
)
_LOWER = (
    *("tail_base", "tail_end"),
    *("front_left_thai", "front_left_knee", "front_left_paw"),
    *("front_right_thai", "front_right_paw", "front_right_knee"),
    *("back_left_knee", "back_left_paw", "back_left_thai"),
    *("back_right_thai", "back_right_paw", "back_right_knee"),
    *("belly_bottom", "body_middle_right", "body_middle_left"),
)
_EACH_SIDE = (
    "nose > {0}_eye > {0}_earbase > {0}_earend",
    "neck_base > {0}_earbase > {0}_antler_base > {0}_antler_end",
    "throat_end > front_{0}_thai > front_{0}_knee > front_{0}_paw",
    "belly_bottom > back_{0}_thai > back_{0}_knee > back_{0}_paw",
    "belly_bottom > front_{0}_thai > body_middle_{0} > back_{0}_thai",
    "back_base > body_middle_{0} > back_end",
)

AWA = Skeleton(
    name="awa",
    keypoints=_UPPER + _LOWER,
    flip_pairs=infer_pairs(_UPPER + _LOWER)[0],
    edges=chains(
        "left_eye > right_eye",
        "mouth_end_left > mouth_end_right",
        "upper_jaw > lower_jaw > throat_base > throat_end",
        "neck_base > neck_end > back_base > back_middle > back_end > tail_base > tail_end",
        *(path.format(side) for side in ("left", "right") for path in _EACH_SIDE),
    ),
    upper_body=_UPPER,
)
