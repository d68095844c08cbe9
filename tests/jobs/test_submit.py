import json
import shutil
import zipfile

import numpy as np
import pytest
from stand_in_predictor import StandInPredictor, poses_in, scene

from awapose_ext.errors import InputError
from awapose_ext.formats.files import write_json
from awapose_ext.formats.images import write_image
from awapose_ext.formats.jrdb_layout import CAMERAS, View, pose_file
from awapose_ext.formats.jrdb_submission import Submission
from awapose_ext.jobs import sequences, submit
from awapose_ext.jobs.submit import make_submission, plan_submission
from awapose_ext.skeletons import AWA

LENGTHS = {"hall": 7, "yard": 3}


def people(frame):
    """One who stands, and a better-scoring one who walks across the seam."""
    return [(500, 100, 204), ((3732 + 6 * frame) % 3760, 200, 255)]


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(sequences, "FRAMES_PER_CHUNK", 2)


@pytest.fixture(scope="module")
def download(tmp_path_factory):
    """Each frame also has a faint shape that is no person."""
    root = tmp_path_factory.mktemp("jrdb")
    for name, length in LENGTHS.items():
        view, images, labels = View(name), [], []
        for frame in range(length):
            picture = scene(*people(frame), (900, 50, 102), size=(3760, 480))
            write_image(root / "images" / view.file_name(frame + 1), picture)
            images.append(dict(id=frame + 1, file_name=view.file_name(frame + 1)))
            points = poses_in([(x, y, x + 16, y + 32) for x, y, _ in people(frame)], width=3760).keypoints
            for track, pose in enumerate(np.pad(points, ((0, 0), (0, 0), (0, 1)), constant_values=2)):
                labels.append(dict(image_id=frame + 1, keypoints=pose.ravel(), track_id=track))
        write_json(pose_file(root, view), dict(images=images, annotations=labels))
    return root


@pytest.fixture
def root(download, tmp_path):
    return shutil.copytree(download, tmp_path / "jrdb")


def run(root, predictor=None, name="out.zip", threshold=0.5, seam=True, **options):
    plan = plan_submission(root, root.parent / name, **options)
    return make_submission(predictor or StandInPredictor(), plan, threshold=threshold, seam=seam)


def written(root):
    return Submission(root.parent / "out.zip")


def stop_after(frames, root, **options):
    with pytest.raises(KeyboardInterrupt):
        run(root, StandInPredictor(dies_after=frames), **options)
    assert not (root.parent / "out.zip").exists()


def test_a_submission_is_thresholded_ordered_and_tracked_across_the_seam(root):
    result = run(root)
    assert (result.validation.files, result.validation.poses, result.validation.warnings) == (2, 20, [])
    hall = written(root)["hall"]
    assert hall.image_ids.tolist() == [frame for frame in range(1, 8) for _ in range(2)]
    assert hall.pose_scores.tolist() == [1, 0.8] * 7
    assert hall.track_ids.tolist() == [1, 0] * 7
    assert np.ptp(hall.keypoints[6, :, 0]) > 3700
    assert sorted(path.name for path in root.parent.iterdir()) == [".awapose-results", "jrdb", "out.zip"]


def test_without_seam_handling_the_person_is_split_and_the_zip_still_valid(root):
    assert run(root, seam=False).validation.warnings == []
    assert len(set(written(root)["hall"].track_ids)) == 3


def test_cameras(root):
    for camera in CAMERAS:
        write_image(root / "images" / View("hall", camera).file_name(1), scene((745, 50, 255), size=(752, 480)))
    run(root, StandInPredictor(panorama=True), cameras=True)
    assert {stem: len(poses) for stem, poses in written(root).items()} == {f"hall_image{n}": 2 for n in CAMERAS}


def test_chosen_sequences_without_their_last_frame(root):
    run(root, sequences=["yard"], drop_last_frame=True)
    assert {stem: set(poses.image_ids) for stem, poses in written(root).items()} == {"yard": {1, 2}}


def test_a_sequence_with_nobody_has_an_empty_file(root):
    run(root, threshold=1.1)
    with zipfile.ZipFile(root.parent / "out.zip") as archive:
        assert json.loads(archive.read("yard.json")) == {"annotations": []}


def test_the_picked_threshold_leaves_out_the_false_poses(root):
    predictor = StandInPredictor()
    result = run(root, predictor, threshold=0, labelled_root=root, validation=["yard"])
    assert result.threshold == pytest.approx(0.6, abs=0.015)
    assert result.curve.ospa[[0, 60, 90]] == pytest.approx([1 / 3, 0, 1 / 2], abs=1e-3)
    assert (result.validation.poses, predictor.frames_seen) == (20, 10)


def test_boxes_from_a_file_and_work_on_other_boxes_is_not_reused(root):
    options = dict(boxes=root / "boxes.json", sequences=["hall"])
    write_json(options["boxes"], [dict(image_id=2, bbox=[5, 20, 30, 60], score=0.9)])
    stop_after(5, root, **options)
    write_json(options["boxes"], [dict(image_id=2, bbox=[10, 20, 30, 60], score=0.9)])
    run(root, **options)
    assert written(root)["hall"].boxes.tolist() == [[10, 20, 40, 80]]


@pytest.mark.parametrize(("stop", "left"), [(1, 10), (5, 6), (9, 1)])
def test_a_stopped_run_continues_and_gives_the_same_zip(root, stop, left):
    run(root, name="whole.zip")
    stop_after(stop, root, threshold=0.9)
    run(root, predictor := StandInPredictor())
    assert predictor.frames_seen == left
    assert (root.parent / "out.zip").read_bytes() == (root.parent / "whole.zip").read_bytes()
    assert not (root.parent / "out.zip.resume").exists()


@pytest.mark.parametrize(("weights", "seam"), [("b", True), ("a", False)])
def test_work_from_another_model_or_setting_is_not_reused(root, weights, seam):
    stop_after(9, root)
    run(root, predictor := StandInPredictor(weights=weights), seam=seam)
    assert predictor.frames_seen == 10


def test_changed_frames_and_damaged_state_are_computed_again(root):
    stop_after(2, root)
    next(root.parent.glob("*.resume/*")).write_text('{"format_version": 1, "image_')
    stop_after(4, root)
    write_image(root / "images" / View("hall").file_name(3), scene(size=(3760, 480)))
    run(root, predictor := StandInPredictor())
    assert predictor.frames_seen == 8
    assert set(written(root)["hall"].image_ids) == {1, 2, 4, 5, 6, 7}


@pytest.mark.parametrize("fault", ["is truncated", "is 160 x 96 pixels"])
def test_a_broken_frame_gives_no_zip_and_keeps_the_work_before_it(root, fault):
    good = (frame := root / "images" / View("yard").file_name(2)).read_bytes()
    frame.write_bytes(good[:5000]) if "truncated" in fault else write_image(frame, scene())
    with pytest.raises(InputError, match=rf"yard/000001\.jpg: {fault}"):
        run(root)
    assert not (root.parent / "out.zip").exists()
    frame.write_bytes(good)
    run(root, predictor := StandInPredictor())
    assert predictor.frames_seen == 3


def test_an_invalid_zip_never_replaces_the_earlier_one(root, monkeypatch):
    (root.parent / "out.zip").write_text("earlier")
    monkeypatch.setattr(submit, "_tracked", lambda footage, poses, seam: poses)
    with pytest.raises(InputError, match="no track_id"):
        run(root, overwrite=True)
    assert (root.parent / "out.zip").read_text() == "earlier"


def test_a_zip_is_replaced_only_by_one_for_the_same_sequences(root):
    first, *_ = sequences = sorted(path.name for path in (root / "images/image_stitched").iterdir())
    for names in ([first], [first], sequences):
        run(root, sequences=names)
    with pytest.raises(InputError, match=r"out\.zip: holds the result for other input"):
        run(root, sequences=[first])


def test_models_that_cannot_serve_are_refused(root):
    animal, diverged = StandInPredictor(), StandInPredictor()
    animal.skeleton = AWA
    diverged.stream = lambda frames, **_: ((key, rgb, poses_in([np.nan] * 4)) for key, rgb, _ in frames)
    with pytest.raises(InputError, match="skeleton 'awa'"):
        run(root, animal)
    with pytest.raises(InputError, match=r"000000\.jpg: the model gives NaN"):
        run(root, diverged)


def test_missing_frames_are_reported(root, caplog):
    (root / "images" / View("hall").file_name(4)).unlink()
    run(root)
    assert "1 frames are missing" in caplog.text
    assert len(set(written(root)["hall"].track_ids)) == 2


def test_tracks_end_over_a_long_gap(root):
    (frame := root / "images" / View("yard").file_name(3)).rename(frame.with_name("900000000.jpg"))
    run(root, sequences=["yard"])
    assert written(root)["yard"].track_ids.tolist() == [1, 0, 1, 0, 3, 2]
