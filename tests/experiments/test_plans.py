"""What `awapose experiment` would run, and what it refuses. Nothing is trained here."""

import shlex
import shutil

import pytest
from mmengine.config import Config

from awapose_ext.cli.main import main
from awapose_ext.demo.panoramas import generate_jrdb
from awapose_ext.demo.quadrupeds import generate_awa
from awapose_ext.experiments.runs import Run
from awapose_ext.preparation.awa import prepare_awa
from awapose_ext.shipped import config_path


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    generate_awa(root, 12, 0)
    prepare_awa(root / "AwA-Pose", root, root / "awa")
    generate_jrdb(root / "jrdb", {"train": 1, "val": 1}, 0)
    (root / "plain.py").write_text("model = dict()\n")
    return root


@pytest.fixture
def dry_run(data, tmp_path, capsys, monkeypatch):
    """The printed commands as lists of words, or with `ok=False` the message."""
    monkeypatch.chdir(data)

    def run(arguments, ok=True):
        status = main(["experiment", *shlex.split(arguments), "--out", str(tmp_path / "out"), "--dry-run"])
        printed = capsys.readouterr()
        assert (status == 0) == ok, printed.err
        assert not (tmp_path / "out").exists()
        return [shlex.split(line) for line in printed.out.splitlines()] if ok else printed.err

    return run


def after(words, option):
    return words[words.index(option) + 1]


@pytest.mark.parametrize("protocol", ["seen", "unseen"])
def test_each_fold_is_trained_and_tested_with_the_launchers_options(dry_run, data, protocol):
    slurm = "--launcher slurm --partition big --gpus 8 --gpus-per-node 4 --srun-args='--time=5 --mem=1'"
    commands = dry_run(f"awa-{protocol} --data awa {slurm}")
    assert [after(words, "mim") for words in commands] == ["train", "test"] * 5
    for i, words in enumerate(commands):
        assert after(words, "mmpose") == str(config_path("awa/hrnet-w48.py"))
        assert {f"data.root={data / 'awa'}", f"data.protocol={protocol}", f"data.fold={i // 2 + 1}"} <= set(words)
        assert [after(words, name) for name in ("--gpus", "--srun-args")] == ["8", "--time=5 --mem=1"]


def test_table_3_has_three_arms_and_table_4_shares_the_last(dry_run):
    arms = dry_run("jrdb-init --data jrdb --validation val")[::2]
    for words, setting in zip(arms, ("init.checkpoint=None", "init.head=random", "init.head=match"), strict=True):
        assert setting in words
    pose, baseline, detector, ours = dry_run(
        "jrdb-detector --data jrdb --validation val --boxes jrdb/labels/labels_2d_stitched"
    )
    assert pose == arms[-1]
    assert after(baseline, "--pose") == after(ours, "--pose") == f"{after(pose, '--work-dir')}/best_*.pth"
    assert "--boxes" in baseline and after(ours, "--detector") == f"{after(detector, '--work-dir')}/best_*.pth"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("awa-seen --data jrdb", "has no all.json"),
        ("awa-seen --data awa --boxes plain.py", "--boxes does not apply to awa-seen"),
        ("awa-seen --data awa --gpus 2", "--gpus does nothing without --launcher"),
        ("awa-seen --data awa --launcher slurm", "needs --partition"),
        ("awa-seen --data awa --config none.py", "no such config"),
        ("awa-seen --data awa --config plain.py", "would ignore data.root"),
        ("awa-seen --data awa --init none.pth", "no such file"),
        ("awa-seen --data awa --cfg-options data.fold=3", "the experiment sets this itself"),
        ("awa-seen --data awa --cfg-options epochs", "expected KEY=VALUE"),
        ("awa-seen --data awa --cfg-options a=[1,", "Imbalanced brackets"),
        ("awa-seen --data awa --cfg-options data.flod=1", "unknown field `flod`"),
        ("jrdb-init --data jrdb", "has no sequence bytes-cafe"),
        ("jrdb-init --data jrdb --validation train val", "leaves no sequence for train"),
        ("jrdb-init --data jrdb --validation val --tiny", "give one with --init"),
        ("jrdb-detector --data jrdb --validation val", "needs --boxes"),
        ("jrdb-detector --data jrdb --validation val --boxes plain.py", "plain.py: JSON is malformed"),
    ],
)
def test_what_cannot_work_is_refused_before_any_training(dry_run, arguments, message):
    assert message in dry_run(arguments, ok=False)


def test_a_runs_folder_changes_with_all_that_it_depends_on(data, tmp_path):
    (tmp_path / "base.py").write_text("data = dict(fold=1)\ninit = dict()\n")
    (tmp_path / "own.py").write_text("_base_ = 'base.py'\n")
    (tmp_path / "start.pth").write_bytes(b"a")
    labels = shutil.copytree(data / "awa/seen/fold1", tmp_path / "labels")

    def folder(**changes):
        settings = {"init.checkpoint": tmp_path / "start.pth"}
        return Run.plan("run", "mmpose", tmp_path / "own.py", tmp_path, settings, inputs=[labels], **changes).folder

    seen = [folder(), folder(options=["data.fold=2"])]
    assert folder(launcher=["--launcher", "pytorch"]) == seen[0]
    for path, content in (
        ("base.py", "data = dict(fold=3)\ninit = dict()"),
        ("start.pth", "b"),
        ("labels/val.json", ""),
    ):
        (tmp_path / path).write_text(content)
        seen.append(folder())
    assert len(set(seen)) == 5


def test_a_path_that_cfg_options_would_mangle_arrives_whole(tmp_path):
    root = tmp_path / """it's "my" data, {{ fileDirname }} [1] é"""
    step = Run.plan("run", "mmpose", config_path("awa/hrnet-tiny.py"), tmp_path, {"data.root": root}).train()
    words = shlex.split(step.shell_line())
    assert Config.fromfile(after(words, "mmpose")).train_dataloader.dataset.data.root == str(root)


def test_a_runs_digest_stays_the_same_between_releases(tmp_path):
    (tmp_path / "own.py").write_text("data = dict(fold=1)\n")
    assert Run.plan("run", "mmpose", tmp_path / "own.py", tmp_path, {"data.fold": 2}).folder.name == "run-7f8df6047f"


@pytest.mark.parametrize(
    ("name", "config"), [("awa-unseen --data awa --folds 2", "awa"), ("jrdb-init --data jrdb --validation val", "jrdb")]
)
def test_dinov2_is_one_more_run_without_the_other_networks_options(dry_run, name, config):
    options = "--cfg-options train_cfg.max_epochs=3 model.backbone.init_cfg=None"
    without, commands = dry_run(f"{name} {options}"), dry_run(f"{name} --dinov2 {options}")
    train, _ = (words for words in commands if after(words, "mmpose") == str(config_path(f"{config}/dinov2.py")))
    assert len(commands) == len(without) + 2 and "train_cfg.max_epochs=3" in train and "init_cfg" not in str(train)
