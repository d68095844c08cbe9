import json
import subprocess
import sys

import pytest
from jrdb_cases import dump, label_file, make_zip, person, random_case, simple_case, touch_frames, write_case

from awapose_ext.formats.jrdb_layout import SPLITS
from awapose_ext.scoring.validation import validate_submission

GOOD = {"annotations": [person(99), person(0, 2)]}


def evaluate(awapose, root, predictions, *options, ok=True):
    return awapose("evaluate", "jrdb", "--labels", root, "--predictions", predictions, *options, ok=ok)


def test_a_zip_of_bare_lists_scores_as_the_folder_does(tmp_path, awapose):
    case = random_case(1)
    folder = write_case(tmp_path, case)
    members = {f"top/{stem}.json": files[1]["annotations"] for stem, files in case.items()}
    archive = make_zip(tmp_path / "s.zip", members | {"__MACOSX/top/._a.json": b"\0\5"})
    result = json.loads(evaluate(awapose, tmp_path, folder, "--json").stdout)
    assert json.loads(evaluate(awapose, tmp_path, archive, "--json").stdout) == result
    assert list(result["overall"]) == ["OSPA", "AP", "OKS-AP", "OKS-AP50", "MOTA", "IDF1", "OSPA2"]
    rows = [line.split() for line in evaluate(awapose, tmp_path, folder).stdout.splitlines()]
    assert ["overall", *(f"{value:.3f}" for value in result["overall"].values())] in rows


def test_sequences_takes_splits_and_a_missing_file_is_named(tmp_path, awapose):
    stems = [*SPLITS["paper"], "other"]
    folder = write_case(tmp_path, {stem: (label_file([person(99)], stem=stem), GOOD, None) for stem in stems})
    (folder / "other.json").unlink()
    assert "lacks other.json" in evaluate(awapose, tmp_path, folder, ok=False).stderr
    run = evaluate(awapose, tmp_path, folder, "--json", "--sequences", "paper")
    assert tuple(json.loads(run.stdout)["sequences"]) == SPLITS["paper"]
    assert "No box file" in run.stderr
    assert "has no sequence papre" in evaluate(awapose, tmp_path, folder, "--sequences", "papre", ok=False).stderr


def test_a_bad_record_is_named(tmp_path, awapose):
    folder = write_case(tmp_path, simple_case([person(99)], [person(99), person(float("nan"), 2)]))
    assert (
        f"{folder}/a.json: annotations[1] has NaN in keypoints" in evaluate(awapose, tmp_path, folder, ok=False).stderr
    )


@pytest.fixture
def root(tmp_path):
    for stem in "ab":
        touch_frames(tmp_path, stem, 2)
    return tmp_path


def test_validate_command(root, awapose):
    archive = make_zip(root / "s.zip", {"a.json": GOOD, "b.json": {"annotations": []}})
    run = awapose("validate", archive, "--data", root)
    assert "valid (files 2, frames 4, poses 2)" in run.stdout
    assert "b.json: has no predictions" in run.stderr
    make_zip(archive, {"a.json": {"annotations": [person(99, track_id=None)]}})
    problems = awapose("validate", archive, "--data", root, ok=False).stderr
    assert "lacks b.json" in problems
    assert "no track_id" in problems
    awapose("validate", archive, "--data", root, "--sequences", "a", "--no-tracks")
    archive.write_bytes(archive.read_bytes()[:100])
    assert "cannot be read as a zip" in awapose("validate", archive, "--data", root, ok=False).stderr


def with_record(**changes):
    return {"a.json": GOOD, "b.json": {"annotations": [person(99), person(500, track_id=1) | changes]}}


@pytest.mark.parametrize(
    ("members", "problem"),
    [
        ({"top/": b"", "top/a.json": GOOD, "top/b.json": GOOD}, "inside a folder"),
        ({"a.json": GOOD, "b.json": GOOD, "__MACOSX/._a.json": b"x"}, "more than predictions (__MACOSX/._a.json)"),
        ({"a.json": GOOD, "b.JSON": GOOD}, "lower case"),
        ({"a.json": GOOD, "b.json": GOOD, "c.json": GOOD}, "the data lacks (c)"),
        ({"a.json": GOOD, "b.json": GOOD["annotations"]}, "b.json: is a bare list"),
        ({"a.json": GOOD, "b.json": GOOD | {"images": []}}, "b.json: has an `images` key"),
        ({"a.json": GOOD, "b.json": b'{"annotations": ['}, "b.json: Input data was truncated"),
        ({"a.json": GOOD, "b.json": b"\xef\xbb\xbf" + json.dumps(GOOD).encode()}, "byte order mark"),
        (with_record(bbox=None), "annotations[1]: no bbox"),
        (with_record(score=None), "annotations[1]: no score"),
        (with_record(track_id=-1), "annotations[1]: track_id is outside"),
        (with_record(track_id=2**40), "annotations[1]: track_id is outside"),
        (with_record(track_id=1.0), "annotations[1]: an id has a decimal point"),
        (with_record(track_id=0), "annotations[1] repeats track_id 0"),
        (with_record(image_id=0), "annotations[1]: image_id 0 is not a frame"),
        (with_record(image_id=3), "annotations[1]: image_id 3 is not a frame"),
        (with_record(keypoints=[0] * 34), "annotations[1] has 34 numbers"),
    ],
)
def test_each_problem_is_found_alone(root, members, problem):
    (found,) = validate_submission(make_zip(root / "s.zip", members), root).problems
    assert problem in found


@pytest.mark.parametrize(
    ("changes", "warning"),
    [({"keypoints": [3760] * 51}, "modulo 3760"), ({"score": 1}, "best first"), ({"image_id": 2}, "the labels lack")],
)
def test_what_only_costs_score_is_a_warning(root, changes, warning):
    dump(root / "labels/labels_2d_pose_stitched_coco/b.json", label_file([], stem="b"))
    result = validate_submission(make_zip(root / "s.zip", with_record(**changes)), root)
    assert not result.problems
    assert [warning in text for text in result.warnings] == [True]


def test_every_camera_on_disk_needs_its_file(tmp_path):
    for stem in ("a_image0", "a_image8"):
        touch_frames(tmp_path, stem, 2)
    (problem,) = validate_submission(make_zip(tmp_path / "s.zip", {"a_image0.json": GOOD}), tmp_path).problems
    assert "lacks a_image8.json" in problem


def test_neither_command_imports_torch(tmp_path):
    write_case(tmp_path, simple_case([person(99)], [], (1, 2)))
    make_zip(tmp_path / "s.zip", {"a.json": GOOD})
    script = (
        "import sys; from awapose_ext.cli.main import main;"
        "assert main('evaluate jrdb --labels . --predictions s.zip'.split()) == 0;"
        "assert main('validate s.zip --data .'.split()) == 0; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
