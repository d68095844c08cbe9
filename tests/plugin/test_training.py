"""Training and testing under the stock runners."""

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from mmengine.runner import Runner
from runners import config, quick, runner

from awapose_ext import shipped
from awapose_ext.errors import InputError
from awapose_ext.formats.jrdb_layout import View, box_file
from awapose_ext.formats.jrdb_submission import Submission
from awapose_ext.plugin.checkpoints import read_checkpoint
from awapose_ext.plugin.fast_trunk import FastTrunk
from awapose_ext.scoring.jrdb import score_jrdb
from awapose_ext.shipped import config_path

TWO_RANKS = ("--launcher", "pytorch", "--gpus", 2)
ENV = os.environ | dict(GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")


def mim_scores(mim, package, name, checkpoint, work, options, *launcher):
    command = ["test", package, config_path(name), "--checkpoint", checkpoint, "--work-dir", work, *launcher]
    mim(*command, "--cfg-options", *options, env=ENV)
    scores = json.loads(next(work.glob("*/2*.json")).read_text())
    return {key.partition("/")[2]: value for key, value in scores.items() if "/" in key}


def test_awa_trains_resumes_and_tests_with_the_numbers_of_evaluate(mim, awapose, awa_root, tmp_path):
    name, options = "awa/hrnet-tiny.py", [f"data.root={awa_root}", "data.protocol=unseen", "data.fold=2"]
    train = ["train", "mmpose", config_path(name), "--work-dir", tmp_path]
    mim(*train, "--cfg-options", *options, "train_cfg.max_epochs=2")
    log = mim(*train, "--resume", "--cfg-options", *options, "train_cfg.max_epochs=4", "fast=False").stdout
    assert "resumed epoch: 2" in log and "Epoch(train) [2]" not in log and "acc_pose" in log
    (best,) = tmp_path.glob("best_*.pth")

    labels = awa_root / "unseen/fold2/test.json"
    scores = mim_scores(
        mim, "mmpose", name, best, tmp_path / "test", [*options, f"test_evaluator.dump={tmp_path}/p.json"]
    )
    files = "--labels", labels, "--predictions", tmp_path / "p.json", "--json"
    printed = awapose("evaluate", "awa", *files).stdout
    general = json.loads(awapose("evaluate", "keypoints", *files).stdout)["overall"]
    del general["points"]
    assert scores == json.loads(printed)["overall"] | general and scores["PCKB-eq1@0.05"] > 0

    plain = (
        "import sys, torch, numpy; sys.modules['awapose_ext'] = None\n"
        f"state = torch.load({str(best)!r}, weights_only=False)['state_dict']\n"
        "print(state['head.final_layer.bias'].dtype)"
    )
    assert (
        subprocess.run([sys.executable, "-c", plain], capture_output=True, text=True).stdout.strip() == "torch.float32"
    )


def test_two_ranks_score_as_one_on_a_set_that_does_not_divide(mim, jrdb_root, pose_checkpoint, tmp_path):
    options = [f"data.root={jrdb_root}", "data.validation=val_0", "test_dataloader.dataset.indices=25"]
    options += ["test_dataloader.batch_size=1"]
    one, two = (
        mim_scores(mim, "mmpose", "jrdb/hrnet-tiny.py", pose_checkpoint, tmp_path / name, options, *launcher)
        for name, launcher in (("one", ()), ("two", TWO_RANKS))
    )
    assert one == two and 0 < one["OSPA"] < 1 and one["OKS-AP50"] > 0


def test_the_jrdb_metric_with_a_detectors_boxes_counts_empty_frames(jrdb_root, pose_checkpoint, tmp_path):
    boxes = json.loads(box_file(jrdb_root, View("val_0")).read_text())
    boxes["labels"] = {"000000.jpg": boxes["labels"]["000000.jpg"] * 2}
    (tmp_path / "boxes.json").write_text(json.dumps(boxes))
    options = dict(load_from=str(pose_checkpoint), test_dataloader__dataset__indices=None)
    given = runner(quick("jrdb/hrnet-tiny.py", jrdb_root, tmp_path, **options)).test()
    options |= dict(data__boxes=str(tmp_path / "boxes.json"), test_evaluator__dump=str(tmp_path / "dump"))
    detected = runner(quick("jrdb/hrnet-tiny.py", jrdb_root, tmp_path, **options)).test()
    assert given["jrdb/OSPA"] < 0.4 and 0.75 < detected["jrdb/OSPA"] < 1
    dumped = Submission(tmp_path / "dump")
    assert 0 < len(dumped["val_0"]) <= len(boxes["labels"]["000000.jpg"]) / 2
    assert {f"jrdb/{k}": v for k, v in score_jrdb(jrdb_root, dumped, sequences="val_0")["overall"].items()} == detected

    boxes["labels"] = {}
    (tmp_path / "boxes.json").write_text(json.dumps(boxes))
    assert runner(quick("jrdb/hrnet-tiny.py", jrdb_root, tmp_path, **options)).test()["jrdb/OSPA"] == 1


def test_the_detector_resumes_and_tests(mim, jrdb_root, detector_checkpoint, tmp_path):
    name, options = "jrdb/faster-rcnn-tiny.py", [f"data.root={jrdb_root}", "data.validation=val_0"]
    assert mim_scores(mim, "mmdet", name, detector_checkpoint, tmp_path / "test", options)["bbox_mAP_50"] > 0.3
    last = detector_checkpoint.with_name("epoch_9.pth")
    command = ["train", "mmdet", config_path(name), "--work-dir", tmp_path, "--resume", last, *TWO_RANKS]
    assert "Epoch(train) [10]" in mim(*command, "--cfg-options", *options, "train_cfg.max_epochs=10", env=ENV).stdout
    assert detector_checkpoint.exists() and list(tmp_path.glob("best_*.pth"))


@pytest.mark.parametrize("name", [path.relative_to(shipped.CONFIGS).as_posix() for path in shipped.config_paths()])
@pytest.mark.slow
def test_every_shipped_config_trains_validates_and_tests(name, awa_root, jrdb_root, tmp_path):
    root = {"awa": awa_root, "jrdb": jrdb_root, "custom": awa_root / "seen/fold1"}[name.split("/")[0]]
    cfg = quick(name, root, tmp_path, model__backbone__init_cfg=None, optim_wrapper__optimizer__lr=1e-4)
    for loader in (cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader):
        loader.update(num_workers=0, batch_size=1)
        loader.dataset.indices = 1
    cfg.train_dataloader.sampler = dict(type="DefaultSampler")
    if "rcnn" not in name:
        cfg.init.checkpoint = None
    else:  # or an untrained detector may find nothing, and then has no score
        cfg.model.test_cfg.rcnn.score_thr, cfg.model.test_cfg.rpn.max_per_img = 0, 50
    if "whole-image" in name:
        cfg.data.update(train="seen/fold1/test.json", val="seen/fold1/test.json")
    run = runner(cfg)
    run.train()
    assert np.isfinite(run.message_hub.get_scalar("train/loss").current())
    assert read_checkpoint(tmp_path / "epoch_1.pth")["meta"]["awapose_ext"] == dict(format_version=1)
    assert cfg.default_hooks.checkpoint.save_best in run.test()
    shutil.rmtree(tmp_path)  # most of a gigabyte for HRNet-W48


def test_the_papers_settings():
    awa, pose, detector = map(config, ("awa/hrnet-w48.py", "jrdb/hrnet-w48.py", "jrdb/faster-rcnn-r50.py"))
    found = [
        (
            c.optim_wrapper.optimizer.lr,
            c.auto_scale_lr.base_batch_size,
            c.train_cfg.max_epochs,
            c.param_scheduler[-1].milestones,
        )
        for c in (awa, pose, detector)
    ]
    assert found == [(5e-4, 20, 120, [90, 110]), (5e-4, 64, 210, [170, 200]), (0.02, 16, 50, [30, 45])]
    assert (awa.model.head.decoder.input_size, pose.model.head.decoder.input_size) == ((384, 288), (288, 384))


@pytest.mark.slow
def test_a_short_last_batch_is_compiled_too_and_another_image_size_ends_compiling(awa_root, tmp_path, monkeypatch):
    sizes = []
    monkeypatch.setattr(torch, "compile", lambda plain, **_: lambda x: (sizes.append(len(x)), plain(x))[1])
    options = dict(train_dataloader__dataset__indices=21, train_dataloader__batch_size=2)
    runner(quick("awa/hrnet-tiny.py", awa_root, tmp_path, **options)).train()
    assert not sizes
    model = runner(quick("awa/hrnet-tiny.py", awa_root, tmp_path, default_hooks__fast__compile=True, **options)).train()
    assert sizes == [2, 2, 1]
    for shape in ((64, 64), (96, 128)):
        model.train().extract_feat(torch.zeros(2, 3, *shape))
    assert sizes == [2, 2, 1]


def test_accumulated_gradients_outlive_a_graph_that_writes_over_its_results():
    """CUDA graphs return each gradient in the same memory every time, and autograd keeps that as `.grad`."""
    memory = torch.zeros(2)

    class Replayed(torch.autograd.Function):
        forward = staticmethod(lambda ctx, weight, scale: setattr(ctx, "scale", scale) or weight * scale)
        backward = staticmethod(lambda ctx, grad: (memory.copy_(grad * ctx.scale).detach(), None))

    model = torch.nn.BatchNorm1d(2)
    model.extract_feat = lambda images: Replayed.apply(model.weight, images.item())
    trunk = FastTrunk(model, torch.device("cpu"), None, torch.preserve_format)
    trunk.compiled = trunk.fast
    for scale in (1.0, 10.0):
        trunk.begin_step()
        trunk(torch.full((1, 1, 1, 1), scale)).sum().backward()
        assert (model.weight.grad.data_ptr() == memory.data_ptr()) == (scale == 1)
    assert model.weight.grad.tolist() == [11, 11]


@pytest.mark.slow
def test_float16_is_scaled_and_its_scale_is_resumed(awa_root, tmp_path, monkeypatch):
    monkeypatch.setattr("awapose_ext.plugin.fast_training.low_precision", lambda device: torch.float16)
    runner(quick("awa/hrnet-tiny.py", awa_root, tmp_path)).train()
    checkpoint = torch.load(tmp_path / "epoch_1.pth")
    assert checkpoint["optimizer"]["loss_scaler"]["scale"] == 2**16
    checkpoint["optimizer"]["loss_scaler"]["scale"] = 128.0
    torch.save(checkpoint, tmp_path / "epoch_1.pth")
    (run := runner(quick("awa/hrnet-tiny.py", awa_root, tmp_path, resume=True, train_cfg__max_epochs=2))).train()
    assert run.optim_wrapper.loss_scaler.get_scale() == 128


@pytest.mark.slow
def test_fast_training_by_iterations_with_workers(awa_root, tmp_path):
    cfg = quick("awa/hrnet-tiny.py", awa_root, tmp_path, train_dataloader__num_workers=1)
    cfg.train_cfg = dict(type="IterBasedTrainLoop", max_iters=2)
    (run := runner(cfg)).train()
    assert run.iter == 2 and "fast training" in next(tmp_path.glob("*/*.log")).read_text().lower()


@pytest.mark.slow
def test_training_goes_on_where_the_compiler_is_missing(awa_root, tmp_path, monkeypatch):
    def no_compiler(graph, inputs):
        raise OSError("no C compiler")

    monkeypatch.setattr(torch, "compile", lambda plain, real=torch.compile, **_: real(plain, backend=no_compiler))
    options = dict(train_dataloader__dataset__indices=20, train_dataloader__batch_size=2)
    run = runner(quick("awa/hrnet-tiny.py", awa_root, tmp_path, default_hooks__fast__compile=True, **options))
    run.train()
    assert run.iter == 10 and "without compiling" in next(tmp_path.glob("*/*.log")).read_text()


@pytest.mark.slow
def test_a_run_killed_before_its_last_validation_still_ends_with_a_best_checkpoint(awa_root, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        run = runner(quick("awa/hrnet-tiny.py", awa_root, tmp_path))
        patch.setattr(run.model, "val_step", lambda data: (_ for _ in ()).throw(KeyboardInterrupt))
        run.train()
    assert not list(tmp_path.glob("best_*"))
    (draft := tmp_path / ".epoch_2.pth.partial").touch()
    runner(quick("awa/hrnet-tiny.py", awa_root, tmp_path, resume=True)).train()
    assert len(list(tmp_path.glob("best_*"))) == 1 and not draft.exists()


@pytest.mark.slow
def test_resuming_does_not_run_the_config_inside_a_checkpoint(awa_root, tmp_path):
    runner(quick("awa/hrnet-tiny.py", awa_root, tmp_path)).train()
    checkpoint = torch.load(tmp_path / "epoch_1.pth")
    checkpoint["meta"]["config"] = f"open({str(tmp_path / 'ran')!r}, 'w').close()"
    torch.save(checkpoint, tmp_path / "epoch_1.pth")
    runner(quick("awa/hrnet-tiny.py", awa_root, tmp_path, resume=True, train_cfg__max_epochs=2)).train()
    assert not (tmp_path / "ran").exists() and (tmp_path / "epoch_2.pth").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(data__root="nowhere"), "awapose prepare"),
        (dict(data__flod=2), "flod"),
        (dict(data__images="gone"), "data.images"),
    ],
)
def test_wrong_data_settings_are_named(awa_root, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        cfg = config("awa/hrnet-tiny.py", **dict(data__root=str(awa_root)) | options)
        Runner.build_dataloader(
            dict(cfg.train_dataloader, dataset=dict(cfg.train_dataloader.dataset, _scope_="mmpose"))
        )


@pytest.mark.slow
def test_a_dump_replaces_only_the_one_for_the_same_labels(awa_root, tmp_path):
    def test(**options):
        runner(quick("awa/hrnet-tiny.py", awa_root, tmp_path, test_evaluator__dump=str(dump), **options)).test()

    dump = tmp_path / "poses.json"
    test()
    test()
    first = dump.read_bytes()
    with pytest.raises(InputError, match=r"poses\.json: holds the result for other input"):
        test(data__fold=2)
    assert dump.read_bytes() == first
    test(data__fold=2, test_evaluator__overwrite=True)
    assert dump.read_bytes() != first
