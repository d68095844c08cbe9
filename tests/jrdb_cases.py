"""Small JRDB label and prediction files, as plain JSON values. A case maps stems to (labels, predictions, boxes)."""

import json
import zipfile

import numpy as np

from awapose_ext.formats import jrdb_layout as layout
from awapose_ext.formats.jrdb_submission import Submission
from awapose_ext.scoring.jrdb import score_jrdb

SHAPE = np.stack([np.linspace(-20, 20, 17), np.arange(17) * 7 % 17 * 6.25 + 100], axis=1)
"""A pose of 40 by 100 pixels around x = 0."""


def record(points, image_id=1, track_id=0, flags=2, **more):
    triples = np.column_stack([points, np.broadcast_to(flags, 17)])
    return {"image_id": image_id, "track_id": track_id, "keypoints": triples.ravel().tolist(), **more}


def person(x, image_id=1, track_id=0, flags=2, **more):
    """SHAPE at column x of the panorama, usable as a label and as a prediction."""
    points = (SHAPE + np.array([x, 0])) % (3760, 1000)
    return record(points, image_id, track_id, flags, **{"bbox": [x - 20, 100, 40, 100], "score": 0.9, **more})


def label_file(annotations, image_ids=(1,), stem="a"):
    view = layout.View.from_stem(stem)
    return {"images": [{"id": i, "file_name": view.file_name(i)} for i in image_ids], "annotations": annotations}


def simple_case(labels, predictions, image_ids=(1,), boxes=None):
    return {"a": (label_file(labels, image_ids), {"annotations": predictions}, boxes)}


def _extent(points):
    return [*points.min(axis=0), *np.ptp(points, axis=0)]


def _nudge(rng):
    """Twins then tie in AP's counts but not in similarity, where the last bit of a sum would decide MOTA's matches."""
    return np.array([0, rng.uniform(0.01, 0.05)])


def random_view(rng, stem, seam=True):
    """A crowded scene with every awkward thing in it: ties, gaps, duplicates, people with only a box, the seam."""
    width = layout.View.from_stem(stem).width
    count = rng.integers(1, 7)
    centre = rng.choice([0, width / 2]) if seam else width / 2
    places = centre + rng.normal(0, rng.choice([10, 60, 200]), count)
    scales = rng.choice([(1, 1), (1, 1), (0.3, 0.5), (3, 3), (11, 2), (0, 0)], count)
    ids = rng.permutation(10)[: count + 1].tolist()
    image_ids = rng.permutation(8) + 1 if rng.random() < 0.2 else np.arange(8) + 1
    labels, predictions, boxes = [], [], {}
    for image_id in image_ids.tolist():
        labelled, predicted, frame_boxes = rng.random() > 0.15, rng.random() > 0.15, []
        if rng.random() < 0.3:
            ids = rng.permutation(ids).tolist()
        for i in range(count):
            whole = (SHAPE * scales[i] + (places[i] + rng.normal(0, 3), 0)).round()
            points = whole % (width, 10_000) if width == 3760 else whole
            frame_boxes.append({"label_id": f"pedestrian:{i + 20 * (rng.random() < 0.1)}", "box": _extent(whole)})
            if labelled and rng.random() < 0.75:
                flags = rng.integers(0, 3, 17) * (rng.random() > 0.1)
                area = {"area": float(rng.choice([0, 900, 20_000]))} if rng.random() < 0.2 else {}
                labels.append(record(points, image_id, i, flags, **area))
                if rng.random() < 0.1:
                    labels.append(record(points + _nudge(rng), image_id, i + 10, flags, **area))
            guess = whole + rng.normal(0, rng.choice([0, 1, 4, 12]), (17, 2))
            written = guess % (width, 10_000) if width == 3760 and rng.random() < 0.8 else guess
            for copy in range(rng.choice([0, 1, 1, 1, 2]) * predicted):
                score = rng.integers(1, 10) / 10
                predictions.append(
                    record(written + _nudge(rng), image_id, ids[i] + 10 * copy, 0.5, bbox=_extent(guess), score=score)
                )
        if rng.random() > 0.15:
            boxes[f"{image_id - 1:06d}.jpg"] = frame_boxes
    for records in (labels, predictions):
        rng.shuffle(records)
    listed = image_ids[: rng.choice([7, 8])].tolist()
    labels = [label for label in labels if label["image_id"] in listed]
    return (
        label_file(labels, listed, stem),
        {"annotations": predictions},
        {"labels": boxes} if rng.random() < 0.9 else None,
    )


def random_case(seed, seam=True):
    rng = np.random.default_rng(seed)
    stems = ["a_image0", "a_image4", "b_image8"] if seed % 3 == 0 else ["a", "b"]
    return {stem: random_view(rng, stem, seam) for stem in stems}


def dump(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
    return path


def write_case(root, case):
    """Labels go under `root`. Returns the folder of predictions."""
    for stem, (labels, predictions, boxes) in case.items():
        view = layout.View.from_stem(stem)
        dump(layout.pose_file(root, view), labels)
        dump(root / "predictions" / f"{stem}.json", predictions)
        if boxes is not None:
            dump(layout.box_files(root, view)[0], boxes)
    return root / "predictions"


def score_case(root, case, **options):
    return score_jrdb(root, Submission(write_case(root, case)), **options)


def make_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in members.items():
            archive.writestr(name, value if isinstance(value, bytes) else json.dumps(value))
    return path


def touch_frames(root, stem, count):
    view = layout.View.from_stem(stem)
    (root / "images" / view.image_folder).mkdir(parents=True)
    for image_id in range(1, count + 1):
        (root / "images" / view.file_name(image_id)).touch()
