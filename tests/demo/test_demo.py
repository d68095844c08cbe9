import json

import pytest


@pytest.mark.slow
def test_the_demo_trains_both_pipelines_to_its_targets(awapose, tmp_path):
    printed = awapose("demo", "--out", tmp_path).stdout
    summary = json.loads((tmp_path / "summary.json").read_text())
    awa, jrdb = summary["awa"], summary["jrdb"]
    assert "synthetic" in printed and "mean pose" in printed
    assert awa["overall"]["PCKB-eq1@0.05"] >= 0.8 > 2 * awa["mean_pose"]["PCKB-eq1@0.05"]
    assert jrdb["overall"]["OSPA"] <= 0.4 and jrdb["overall"]["IDF1"] >= 0.7
    seam, flat = jrdb["breakdown"]["seam"], jrdb["without_seam_handling"]["breakdown"]["seam"]
    assert seam["seam"]["recall"] >= seam["elsewhere"]["recall"] - 0.02
    assert flat["seam"]["recall"] < seam["seam"]["recall"] - 0.05
    assert all((tmp_path / name / "predictions.jpg").stat().st_size for name in ("awa", "jrdb"))
    sequences = list(jrdb["sequences"])
    awapose("validate", jrdb["files"]["submission"], "--data", tmp_path / "jrdb/release", "--sequences", *sequences)


@pytest.mark.parametrize("name", ["awa", "jrdb"])
def test_the_demo_keeps_out_of_a_folder_of_real_data(awapose, tmp_path, name):
    (tmp_path / name).mkdir()
    assert "did not make" in awapose("demo", "--out", tmp_path, ok=False).stderr
    assert not list((tmp_path / name).iterdir())
