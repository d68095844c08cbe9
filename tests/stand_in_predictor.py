"""A predictor without a network, for testing the jobs around it: every bright rectangle is a subject."""

from fractions import Fraction

import cv2
import numpy as np

from awapose_ext.formats.video import writing_video
from awapose_ext.geometry import cylinder
from awapose_ext.poses import Poses
from awapose_ext.skeletons import JRDB

LAYOUT = np.column_stack([np.resize([0.1, 0.5, 0.9], 17), np.linspace(0.05, 0.95, 17)])


def scene(*subjects, size=(160, 96)):
    """A black RGB image with a 16 x 32 rectangle for each (x, y, brightness), going on round the right edge."""
    rgb = np.zeros((size[1], size[0], 3), np.uint8)
    for x, y, brightness in subjects:
        rgb[y : y + 32, np.arange(x, x + 16) % size[0]] = brightness
    return rgb


def poses_in(boxes, scores=1.0, width=None):
    boxes = np.reshape(boxes, (-1, 4)).astype(float)
    points = boxes[:, None, :2] + LAYOUT * (boxes[:, None, 2:] - boxes[:, None, :2])
    return Poses.of(
        cylinder.wrap_points(points, width), 0.9, boxes=cylinder.wrap_boxes(boxes, width), pose_scores=scores
    )


class StandInPredictor:
    """Scores are brightness / 255. After `dies_after` frames it is interrupted, as by Ctrl-C."""

    skeleton, detector, trained_on = JRDB, "bright rectangles", frozenset()
    pose_threshold = 0.2

    def __init__(self, panorama=False, weights="a", dies_after=None):
        self.panorama, self.weights, self.dies_after, self.frames_seen = panorama, weights, dies_after, 0

    @property
    def fingerprint(self):
        return f"{self.weights}-{self.panorama}"

    def settle(self, frames, sizes=None):
        pass

    def stream(self, frames, *, across_frames=True, video=False):
        for key, rgb, boxes in frames:
            if self.frames_seen == self.dies_after:
                raise KeyboardInterrupt
            self.frames_seen += 1
            width = rgb.shape[1] if self.panorama else None
            boxes = self._detect(rgb[..., 0]) if boxes is None else boxes
            yield key, rgb, poses_in(boxes[:, :4], boxes[:, 4] if boxes.shape[1] == 5 else 1, width)

    def predict(self, rgb):
        return next(self.stream([(None, rgb, None)]))[2]

    def _detect(self, grey):
        shift = int(grey.max(axis=0).argmin()) if self.panorama else 0
        grey = np.roll(grey, -shift, axis=1)
        found = cv2.connectedComponentsWithStats((grey > 40).view(np.uint8))[2][1:]
        boxes = [
            (x + shift, y, x + shift + w, y + h, np.median(grey[y : y + h, x : x + w]) / 255)
            for x, y, w, h, area in found
            if area > 50
        ]
        return np.reshape(boxes, (-1, 5))


def film(path, frames, rate=Fraction(30000, 1001)):
    """Each frame lists the subjects of a `scene`."""
    with writing_video(path, 160, 96, rate) as add:
        for subjects in frames:
            add(scene(*subjects))
