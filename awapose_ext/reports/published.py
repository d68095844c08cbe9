"""The figures that the two papers print. None of them was measured by this project."""

from awapose_ext.scoring.pckb import AUTHORS, THRESHOLDS

# Table 2 of "A Novel Dataset for Keypoint Detection of Quadruped Animals from Images": seen, then unseen animals.
_TABLE_2 = {
    "nose": ((0.99, 0.88, 0.42), (0.98, 0.85, 0.39)),
    "upper_jaw": ((0.99, 0.88, 0.45), (0.96, 0.83, 0.40)),
    "lower_jaw": ((0.97, 0.83, 0.38), (0.94, 0.77, 0.35)),
    "mouth_end_right": ((0.97, 0.79, 0.34), (0.94, 0.71, 0.27)),
    "mouth_end_left": ((0.97, 0.79, 0.33), (0.94, 0.71, 0.26)),
    "right_eye": ((0.99, 0.91, 0.55), (0.98, 0.88, 0.51)),
    "right_earbase": ((0.97, 0.79, 0.30), (0.96, 0.76, 0.29)),
    "right_earend": ((0.96, 0.83, 0.41), (0.93, 0.79, 0.40)),
    "right_antler_base": ((0.97, 0.74, 0.30), (0.93, 0.73, 0.22)),
    "right_antler_end": ((0.88, 0.68, 0.37), (0.73, 0.57, 0.23)),
    "left_eye": ((0.99, 0.92, 0.54), (0.98, 0.89, 0.53)),
    "left_earbase": ((0.98, 0.80, 0.32), (0.96, 0.76, 0.28)),
    "left_earend": ((0.95, 0.82, 0.41), (0.92, 0.79, 0.41)),
    "left_antler_base": ((0.97, 0.79, 0.34), (0.96, 0.80, 0.29)),
    "left_antler_end": ((0.89, 0.75, 0.47), (0.85, 0.67, 0.26)),
    "neck_base": ((0.90, 0.64, 0.20), (0.87, 0.57, 0.18)),
    "neck_end": ((0.84, 0.54, 0.16), (0.78, 0.49, 0.15)),
    "throat_base": ((0.93, 0.64, 0.21), (0.87, 0.59, 0.16)),
    "throat_end": ((0.85, 0.53, 0.15), (0.81, 0.47, 0.13)),
    "back_base": ((0.82, 0.50, 0.14), (0.78, 0.47, 0.13)),
    "back_end": ((0.73, 0.44, 0.14), (0.68, 0.40, 0.12)),
    "back_middle": ((0.73, 0.45, 0.14), (0.68, 0.40, 0.12)),
    "tail_base": ((0.75, 0.46, 0.13), (0.72, 0.45, 0.13)),
    "tail_end": ((0.74, 0.51, 0.17), (0.70, 0.49, 0.17)),
    "front_left_thai": ((0.80, 0.44, 0.12), (0.79, 0.42, 0.11)),
    "front_left_knee": ((0.82, 0.49, 0.14), (0.80, 0.46, 0.12)),
    "front_left_paw": ((0.88, 0.62, 0.19), (0.87, 0.61, 0.18)),
    "front_right_thai": ((0.81, 0.44, 0.13), (0.80, 0.42, 0.11)),
    "front_right_paw": ((0.88, 0.61, 0.18), (0.89, 0.59, 0.18)),
    "front_right_knee": ((0.82, 0.50, 0.12), (0.83, 0.47, 0.12)),
    "back_left_knee": ((0.76, 0.42, 0.13), (0.69, 0.37, 0.11)),
    "back_left_paw": ((0.83, 0.55, 0.17), (0.82, 0.52, 0.17)),
    "back_left_thai": ((0.73, 0.38, 0.11), (0.68, 0.32, 0.09)),
    "back_right_thai": ((0.74, 0.37, 0.11), (0.69, 0.35, 0.10)),
    "back_right_paw": ((0.84, 0.57, 0.17), (0.81, 0.54, 0.15)),
    "back_right_knee": ((0.76, 0.42, 0.12), (0.73, 0.37, 0.10)),
    "belly_bottom": ((0.85, 0.55, 0.17), (0.82, 0.51, 0.13)),
    "body_middle_right": ((0.69, 0.33, 0.10), (0.66, 0.30, 0.09)),
    "body_middle_left": ((0.71, 0.34, 0.11), (0.65, 0.30, 0.08)),
    "overall": ((0.86, 0.61, 0.24), (0.83, 0.57, 0.21)),
}
TABLE_2 = {
    protocol: {
        name: {f"{AUTHORS}@{sf}": score for sf, score in zip(THRESHOLDS[AUTHORS], row[i], strict=True)}
        for name, row in _TABLE_2.items()
    }
    for i, protocol in enumerate(("seen", "unseen"))
}
"""By protocol, keypoint (or 'overall') and measure."""

# From "An Improved Baseline Framework for Pose Estimation Challenge at ECCV 2022", on our scales: AP is in percent,
# OKS-AP50 a share.
TABLE_3 = {
    "ImageNet": {"OKS-AP50": 0.92892},
    "COCO + Random": {"OKS-AP50": 0.96482},
    "COCO + Match": {"OKS-AP50": 0.97968},
}
TABLE_4 = {"Baseline": {"OSPA": 0.406, "AP": 34.186}, "Ours": {"OSPA": 0.303, "AP": 64.047}}
