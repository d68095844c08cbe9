import contextlib
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from jrdb_cases import dump, label_file, make_zip, person, simple_case, touch_frames, write_case

from awapose_ext.errors import InputError
from awapose_ext.formats import jrdb_layout as layout
from awapose_ext.formats import jrdb_submission
from awapose_ext.formats.jrdb_boxes import read_boxes, read_detections
from awapose_ext.formats.jrdb_layout import View
from awapose_ext.formats.jrdb_poses import read_labels, read_predictions
from awapose_ext.formats.jrdb_submission import Submission, as_submitted, write_view, write_zip
from awapose_ext.geometry.cylinder import shortest
from awapose_ext.poses import NO_ID, Poses
from awapose_ext.scoring.jrdb import score_jrdb
from awapose_ext.scoring.validation import validate_submission

A, B = View("a"), View("b")
BOXES = {"labels": {"000000.jpg": [{"label_id": "pedestrian:6", "box": [1, 2, 3, 4]}], "000001.jpg": []}}


def test_views_and_frames_are_read_from_disk_past_litter(tmp_path):
    for stem in ("b", "a", "a_image2", ".Trashes"):
        touch_frames(tmp_path, stem, 2)
    for litter in (".DS_Store", "notes.txt", "a/._000000.jpg", "a/Thumbs.db"):
        (tmp_path / "images/image_stitched" / litter).touch()
    for name in ("a.json", "._a.json"):
        dump(tmp_path / "labels/labels_2d_pose_stitched_coco" / name, {})
    assert layout.image_views(tmp_path) == [A, B]
    assert layout.image_views(tmp_path, cameras=True) == [View("a", 2)]
    assert layout.labelled_views(tmp_path) == [A]
    assert {i: path.name for i, path in layout.list_frames(tmp_path, A).items()} == {1: "000000.jpg", 2: "000001.jpg"}
    with pytest.raises(InputError, match="labels_2d_pose_coco: no pose labels"):
        layout.labelled_views(tmp_path, cameras=True)


@pytest.mark.parametrize(
    ("folder", "view"),
    [
        ("labels_2d_stitched", A),
        ("labels_2d_activity_social_stitched", A),
        ("labels_2d", View("a", 4)),
        ("labels_2d_activity_social", View("a", 4)),
    ],
)
def test_box_labels_under_old_and_new_names(tmp_path, folder, view):
    assert layout.box_file(tmp_path, view) is None
    dump(tmp_path / "labels" / folder / f"{view.stem}.json", BOXES)
    boxes = read_boxes(layout.box_file(tmp_path, view))
    assert (boxes.frames.tolist(), boxes.boxes.tolist(), boxes.numbers.tolist()) == ([1, 2], [[1, 2, 4, 6]], [6])


def test_splits_and_names_mix():
    assert layout.resolve_sequences("toolkit") == list(layout.SPLITS["toolkit"])
    assert len(layout.resolve_sequences(["paper", "toolkit", "x", "x"])) == 12
    assert layout.select_views([View("a", 0), View("a", 2), View("b", 0)], ["a_image2", "b"], "") == [
        View("a", 2),
        View("b", 0),
    ]


def test_labels_keep_empty_frames_and_leave_out_strays(tmp_path):
    file = label_file([person(99, 2, 5, flags=1, area=7, is_crowd=1), person(99, 9), person(99, 2, 6)], (1, 2))
    labels = read_labels(dump(tmp_path / "a.json", file))
    assert labels.frames == {1: "image_stitched/a/000000.jpg", 2: "image_stitched/a/000001.jpg"}
    assert (labels.poses.track_ids.tolist(), labels.poses.scores[:, 0].tolist()) == ([5, 6], [1, 2])
    np.testing.assert_equal((labels.areas, labels.crowd), ([7, np.nan], [True, False]))


def test_predictions_need_only_a_frame_and_keypoints(tmp_path):
    poses = read_predictions(dump(tmp_path / "a.json", [{"image_id": 3.0, "keypoints": [1] * 51}] * 2))
    assert (poses.image_ids.tolist(), poses.pose_scores.tolist(), poses.track_ids.tolist()) == (
        [3, 3],
        [1, 1],
        [NO_ID] * 2,
    )
    assert np.isnan(poses.boxes).all()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"keypoints": [float("nan")] * 51}, "NaN in keypoints"),
        ({"keypoints": [float("inf")] * 51}, "inf in keypoints"),
        ({"keypoints": [None] * 51}, "got `null`"),
        ({"keypoints": [0] * 54}, "54 numbers"),
        ({"bbox": [0, 0, float("nan"), 1]}, "NaN in bbox"),
        ({"image_id": 1.5}, "whole number"),
        ({"track_id": 0}, "repeats track_id 0"),
    ],
)
def test_a_bad_prediction_names_its_file_and_record(tmp_path, changes, cause):
    path = dump(tmp_path / "a.json", label_file([person(99), person(500, track_id=1) | changes]))
    with pytest.raises(InputError) as error:
        read_predictions(path)
    assert all(part in str(error.value) for part in (str(path), "annotations[1]", cause))


def test_a_frame_past_the_limit_is_refused(tmp_path):
    with pytest.raises(InputError, match="1,001 poses"):
        read_predictions(dump(tmp_path / "a.json", [person(99, track_id=None)] * 1001))


def test_detections_read_alike_in_every_form(tmp_path):
    result = {"image_id": 1, "bbox": [1, 2, 3, 4], "score": 0.5, "category_id": 1}
    dump(tmp_path / "each/a.json", [result, result | {"category_id": 3}])
    dump(tmp_path / "each/b.json", {"detections": {"000000.jpg": [{"box": [1, 2, 3, 4], "score": 0.5}]}})
    images = [
        {"id": 7, "file_name": A.file_name(1)},
        {"id": 8, "file_name": "D:\\images\\image_stitched\\b\\000000.jpg"},
    ]
    dump(tmp_path / "all.json", {"images": images, "annotations": [result | {"image_id": i} for i in (7, 8)]})
    for name, views in (("each", [A, B]), ("all.json", [A, B]), ("each/a.json", [A])):
        np.testing.assert_equal(read_detections(tmp_path / name, views), {v: {1: [[1, 2, 4, 6, 0.5]]} for v in views})
    for name, views, cause in (
        ("each/a.json", [A, B], "which of 2 sequences"),
        ("all.json", [View("c")], "image_stitched/c"),
        ("each", [View("c")], "no such file"),
    ):
        with pytest.raises(InputError, match=cause):
            read_detections(tmp_path / name, views)


@st.composite
def predictions(draw):
    count = draw(st.integers(0, 5))
    return Poses.of(
        draw(arrays(float, (count, 17, 2), elements=st.floats(-4000, 8000) | st.just(3759.99999))),
        pose_scores=draw(arrays(float, count, elements=st.floats(0, 1))),
        image_ids=draw(arrays(int, count, elements=st.integers(1, 2))),
        track_ids=np.arange(count),
    )


@given(predictions(), st.sampled_from([A, View("a", 6)]))
def test_a_written_submission_reads_back_and_is_valid(tmp_path_factory, poses, view):
    root = tmp_path_factory.mktemp("round")
    touch_frames(root, view.stem, 2)
    write_zip(root / "s.zip", [(view, poses)])
    read = Submission(root / "s.zip")[view.stem]
    np.testing.assert_equal(vars(read), vars(as_submitted(view, poses)))
    np.testing.assert_equal(vars(read_predictions(write_view(root, view, poses))), vars(read))
    assert np.abs(shortest(read.keypoints - poses.keypoints[read.track_ids], view.cylinder)).max(initial=0) < 1e-3
    result = validate_submission(root / "s.zip", root)
    assert (result.problems, len(result.warnings)) == ([], len(poses) == 0)


def test_a_zip_holds_no_time_and_an_interrupted_one_keeps_the_old(tmp_path):
    def interrupted():
        yield A, Poses.empty(17)
        raise KeyboardInterrupt

    path = tmp_path / "s.zip"
    write_zip(path, [(B, Poses.empty(17))])
    with pytest.raises(KeyboardInterrupt):
        write_zip(path, interrupted())
    assert list(tmp_path.iterdir()) == [path]
    with zipfile.ZipFile(path) as archive:
        assert [(m.filename, m.date_time[0]) for m in archive.infolist()] == [("b.json", 1980)]


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_UNPACKED_BYTES"])
def test_a_zip_that_unpacks_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(jrdb_submission, limit, 1000)
    with pytest.raises(InputError, match="5,000 bytes; the limit is 1,000"):
        Submission(make_zip(tmp_path / "s.zip", {"a.json": b" " * 5000}))


def test_two_files_for_one_view_are_refused(tmp_path):
    with pytest.raises(InputError, match="holds both"):
        Submission(make_zip(tmp_path / "s.zip", {"old/a.json": [], "new/a.json": []}))


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=4), inner, max_size=2),
    max_leaves=4,
)


@st.composite
def altered(draw, value):
    """`value` with one part of it, at any depth, removed or replaced."""
    if not isinstance(value, dict | list) or not value or draw(st.integers(0, 9)) == 9:
        return draw(VALUES)
    value = value.copy()
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    if draw(st.integers(0, 9)) == 9:
        del value[key]
    else:
        value[key] = draw(altered(value[key]))
    return value


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(st.data(), st.integers(0, 2))
def test_any_altered_file_gives_scores_or_a_clear_error(tmp_path_factory, data, which):
    root = tmp_path_factory.mktemp("altered")
    people = [person(0, area=4000, id=1, is_crowd=0), person(99, 2, category_id=1)]
    files = list(simple_case(people, people, (1, 2), BOXES)["a"])
    files[which] = data.draw(altered(files[which]))
    folder = write_case(root, {"a": files})
    with contextlib.suppress(InputError):
        assert np.isfinite(list(score_jrdb(root, Submission(folder))["overall"].values())).all()
    with contextlib.suppress(InputError):
        validate_submission(folder, root)
    with contextlib.suppress(InputError):
        found = read_detections(dump(root / "a.json", files[which]), [A])[A]
        assert all(np.isfinite(boxes).all() and boxes.shape[1] == 5 for boxes in found.values())


@given(st.lists(st.tuples(st.integers(0, 999), st.integers(0, 255)), min_size=1, max_size=3))
def test_any_damaged_zip_gives_its_poses_or_a_clear_error(tmp_path_factory, changes):
    path = make_zip(tmp_path_factory.mktemp("damaged") / "s.zip", {"a.json": json.dumps([person(99)]).encode()})
    data = bytearray(path.read_bytes())
    for place, byte in changes:
        data[place % len(data)] = byte
    path.write_bytes(data)
    with contextlib.suppress(InputError):
        assert [poses.keypoints[0, 0, 0] for poses in Submission(path).values()] == [79]
