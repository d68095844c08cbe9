import base64
import csv
import json
import re
import subprocess
import sys
import tarfile
from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from awapose_ext.demo.panoramas import generate_jrdb
from awapose_ext.demo.quadrupeds import generate_awa
from awapose_ext.experiments.learning_curves import read_scalars
from awapose_ext.formats import jrdb_poses
from awapose_ext.formats.awa_release import annotation_files, read_annotation
from awapose_ext.formats.coco import read_labels
from awapose_ext.formats.jrdb_layout import View, pose_file
from awapose_ext.formats.jrdb_submission import Submission, write_view
from awapose_ext.formats.labels import Labels, Photo
from awapose_ext.poses import Poses
from awapose_ext.preparation.awa import prepare_awa
from awapose_ext.preparation.prepared_set import PreparedSet
from awapose_ext.reports.awa import awa_report, photo_counts
from awapose_ext.reports.jrdb import Arm, jrdb_report
from awapose_ext.reports.page import Column, Table, report_paths, write_all, write_csv
from awapose_ext.reports.published import TABLE_2, TABLE_4
from awapose_ext.scoring.jrdb import score_jrdb
from awapose_ext.scoring.pckb import point_errors
from awapose_ext.scoring.pckb_files import Evaluation
from awapose_ext.skeletons import AWA, Skeleton


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    root = tmp_path_factory.mktemp("awa")
    generate_awa(root, 12, 0)
    prepare_awa(root / "AwA-Pose", root, root / "prepared")
    return root / "prepared"


def evaluation(labels, wrong_rows=()):
    """Exact predictions, but for these rows."""
    points = labels.poses.keypoints.copy()
    points[list(wrong_rows)] += 500
    errors = point_errors(labels.poses, points)
    return Evaluation(labels, labels.poses.with_(keypoints=points), errors, {"without_prediction": 0})


def two_folds(prepared, **info):
    first, second = (read_labels(prepared / f"seen/fold{n}/test.json").with_info(**info) for n in (1, 2))
    return {"fold 1": evaluation(first), "fold 2": evaluation(second, range(len(second.poses)))}


def report(title, folds, folder, **options):
    prepared = {name: PreparedSet(folder / "a.json", each.labels) for name, each in folds.items()}
    return awa_report(title, folds, {}, prepared, **options)


def written(folder, report):
    write_all(folder / "t", report)
    return report_paths(folder / "t")


def charts_in(html):
    return [base64.b64decode(data).decode() for data in re.findall(r'"data:image/svg\+xml;base64,([^"]+)"', html)]


def test_table_2_has_the_mean_and_spread_over_folds_beside_the_papers_figures(prepared, tmp_path):
    table, results, page = written(tmp_path, report("t", two_folds(prepared, synthetic=False), prepared))
    rows = {row["keypoint"]: row for row in csv.DictReader(table.read_text().splitlines())}
    assert list(rows) == [*AWA.keypoints, "overall"]
    assert float(rows["nose"]["PCKB@0.001"]) == 0.5
    assert float(rows["nose"]["PCKB@0.001 sd"]) == pytest.approx(np.std([0, 1], ddof=1))
    assert [rows["overall"][f"PCKB@{sf} paper"] for sf in (0.001, 0.0005, 0.0001)] == ["0.86", "0.61", "0.24"]
    assert json.loads(results.read_text())["paper"] == TABLE_2["seen"]
    assert len(re.findall(r'<td class="[^"]*published', page.read_text())) == 40 * 3


def test_another_model_adds_a_row_of_its_overall_scores(prepared):
    folds = two_folds(prepared, synthetic=False)
    table = report("t", folds, prepared, rivals=dict(DINOv2={n: evaluation(e.labels) for n, e in folds.items()})).table
    assert [row[:4] for row in table.all_rows[-2:]] == [
        ["overall, DINOv2", 1, 0, None],
        ["overall", 0.5, pytest.approx(0.5**0.5), 0.86],
    ]


def test_the_papers_keypoints_average_to_its_last_row():
    for table in TABLE_2.values():
        for measure, printed in table["overall"].items():
            assert np.mean([table[name][measure] for name in AWA.keypoints]) == pytest.approx(printed, abs=0.011)


def test_synthetic_results_are_never_set_against_the_paper(prepared, tmp_path):
    table, results, page = written(tmp_path, report("t", two_folds(prepared), prepared))
    html = page.read_text()
    assert "paper" not in table.read_text() and "paper" not in json.loads(results.read_text())
    assert not re.search(r'class="[^"]*published', html) and not any(">paper<" in svg for svg in charts_in(html))
    assert "The data is synthetic" in html


def test_the_worst_gallery_starts_with_the_worst_animal(prepared):
    labels = read_labels(prepared / "seen/fold1/test.json")
    sections = {s.title: s for s in report("t", {"ours": evaluation(labels, [3])}, prepared).sections}
    name = labels.photos[labels.poses.image_ids[3]].file_name
    assert sections["Worst predictions"].gallery[0].caption.startswith(f"{name}: PCKB-eq1@0.05 0.00")
    assert not any(name in picture.caption for picture in sections["Best predictions"].gallery)
    assert len({picture.caption.split("/")[0] for picture in sections["Labels"].gallery}) == 6


def test_users_names_stay_text_and_missing_photos_are_reported(tmp_path):
    names = ("<script>alert(1)</script>", "=1+1", r"$\frac$ 鼻" + "\x07")
    poses = Poses.of([[[1, 1], [5, 5], [9, 2]]], 2, boxes=[0, 0, 10, 10], image_ids=1, ids=1)
    labels = Labels({1: Photo(1, '"><img src=x>.jpg', species="<b>$a_$")}, poses, Skeleton("own", names))
    table, _, page = written(tmp_path, report("<i>", {"ours": evaluation(labels)}, tmp_path))
    html = page.read_text()
    assert not re.search("<script|<i>|<b>\\$|<img src=x", html)
    assert "\n'=1+1," in table.read_text()
    assert "1 of 1 pictures cannot be shown" in html
    texts = {text for svg in charts_in(html) for text in ElementTree.fromstring(svg).itertext()}
    assert {names[0], names[2][:-1], "<b>$a_$"} <= texts


@given(st.lists(st.tuples(st.from_regex(r"[a-z][ -~]*", fullmatch=True), st.floats(allow_nan=False))))
def test_csv_keeps_names_and_every_digit(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    write_csv(path, Table([Column("name"), Column("score")], rows))
    assert [(name, float(score)) for name, score in list(csv.reader(path.read_text().splitlines()))[1:]] == rows


def test_the_counts_of_figures_1_and_3_on_the_real_annotations(shared_data, tmp_path):
    with tarfile.open(shared_data / "awa/AwA-Pose.tar.xz") as archive:
        archive.extractall(tmp_path, [m for m in archive if re.search("/(moose|skunk)/", m.name)], filter="data")
    files = annotation_files(tmp_path / "AwA-Pose")
    animals = [read_annotation(path).poses.with_(image_ids=i) for i, path in enumerate(files)]
    photos = {i: Photo(i, path.stem, species=path.parent.name) for i, path in enumerate(files)}
    counts = photo_counts(Labels(photos, Poses.concatenate(animals), AWA))
    assert counts["species"] == Counter(path.parent.name for path in files)
    assert max(map(len, animals)) > 1  # a photo counts once, however many animals show the point
    assert list(counts["keypoints"].values()) == sum(poses.scores.any(axis=0).astype(int) for poses in animals).tolist()


def test_evaluate_awa_writes_a_page_that_needs_no_other_file(awapose, prepared, tmp_path):
    labels = prepared / "seen/fold1/test.json"
    (tmp_path / "results.json").write_text(json.dumps(json.loads(labels.read_text())["annotations"]))
    command = ["evaluate", "awa", "--labels", labels, "--predictions", tmp_path / "results.json"]
    assert awapose(*command, "--report", tmp_path / "r.html").stdout == awapose(*command).stdout
    html = (tmp_path / "r.html").read_text()
    assert str(labels) in html and len(charts_in(html)) == 4 and html.count('"data:image/jpeg') == 18
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', html))
    assert "must end in .html" in awapose(*command, "--report", labels, ok=False).stderr


def test_reports_need_no_torch_and_plain_evaluation_no_matplotlib():
    code = (
        "import sys, awapose_ext.cli.evaluate; assert 'matplotlib' not in sys.modules; "
        "import awapose_ext.cli.experiment; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture(scope="module")
def panoramas(tmp_path_factory):
    """Generated labels, and predictions that are exact but leave out the person with track id 3."""
    root = tmp_path_factory.mktemp("jrdb")
    generate_jrdb(root, {"hall": 4}, 0)
    poses = jrdb_poses.read_labels(pose_file(root, View("hall"))).poses
    write_view(root / "predictions", View("hall"), poses[poses.track_ids != 3])
    return root


def test_evaluate_jrdb_writes_a_page_with_the_missed_person(awapose, panoramas, tmp_path):
    page = tmp_path / "r.html"
    arguments = ["--labels", panoramas, "--predictions", panoramas / "predictions", "--json", "--report", page]
    scores, html = json.loads(awapose("evaluate", "jrdb", *arguments).stdout), page.read_text()
    assert f"{scores['overall']['OSPA']:.3f}" in html and "The data is synthetic" in html
    assert html.count(": missed</figcaption>") == 1 and html.count("OKS 1.00</figcaption>") == 11


def test_the_jrdb_papers_figures_are_shown_for_real_data_only(panoramas, tmp_path):
    predictions = Submission(panoramas / "predictions")
    ours = Arm(predictions, score_jrdb(panoramas, predictions), paper=TABLE_4["Ours"])
    arms = {"Baseline": replace(ours, paper=TABLE_4["Baseline"]), "Ours": ours}
    assert "paper" not in " ".join(jrdb_report("t", panoramas, arms, {}).table.header)
    (tmp_path / "labels").symlink_to(panoramas / "labels")
    table = jrdb_report("t", tmp_path, arms, {}).table
    assert [row[table.header.index("OSPA paper")] for row in table.rows] == [0.406, 0.303]


def test_a_resumed_start_replaces_what_was_logged_after_its_checkpoint(tmp_path):
    starts = {
        "20270101_000000": '{"loss": 9, "step": 1}\n{"AP": 0.1, "step": 1}\n{"loss": 8, "step": 2}\n'
        '{"loss": 7, "step": 3}\n{"loss": 6, "st',
        "20270101_000100": '{"loss": 5, "step": 2}\n{"AP": 0.2, "step": 2}\n',
    }
    for name, text in starts.items():
        (tmp_path / name / "vis_data").mkdir(parents=True)
        (tmp_path / name / "vis_data/scalars.json").write_text(text)
    scalars = read_scalars(tmp_path)
    assert scalars["loss"] == {1: 9, 2: 5} and scalars["AP"] == {1: 0.1, 2: 0.2}
