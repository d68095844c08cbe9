import os

import pytest
import torch
from mmpose.apis import init_model
from runners import config, quick, runner, source_checkpoint

from awapose_ext import Predictor
from awapose_ext.errors import InputError
from awapose_ext.formats.correspondence_file import write_table
from awapose_ext.plugin.checkpoints import HEAD, read_checkpoint
from awapose_ext.shipped import config_path
from awapose_ext.skeletons import AP10K, AWA, COCO, JRDB

TINY = "jrdb/hrnet-tiny.py"
# The report's Table 1 as COCO channels, with its tenth row corrected to the right wrist.
TABLE_1 = [
    (1, 2),
    (2,),
    (1,),
    (6,),
    (5, 6),
    (5,),
    (8,),
    (7,),
    (11, 12),
    (10,),
    (12,),
    (11,),
    (9,),
    (14,),
    (13,),
    (16,),
    (15,),
]


@pytest.fixture
def coco(tmp_path):
    return str(tmp_path / "coco.pth"), source_checkpoint(tmp_path / "coco.pth", COCO)


def assert_table_1(state, source):
    for key in HEAD:
        assert torch.equal(state[key], torch.stack([sum(source[key][i] for i in row) / len(row) for row in TABLE_1]))
    assert torch.equal(state["backbone.conv1.weight"], source["backbone.conv1.weight"])


def trained(cfg):
    return runner(cfg).train().state_dict()


def test_mim_train_on_two_ranks_gives_table_1_even_with_resume_on_an_empty_folder(mim, coco, jrdb_root, tmp_path):
    (tmp_path / "spy.py").write_text(
        "import torch\nfrom mmengine.hooks import Hook\nfrom mmengine.registry import HOOKS\n"
        "@HOOKS.register_module()\nclass Spy(Hook):\n    def before_train_epoch(self, runner):\n"
        "        torch.save(runner.model.module.state_dict(), f'{runner.work_dir}/rank{runner.rank}.pt')\n"
    )
    cfg = quick(TINY, jrdb_root, tmp_path, init__checkpoint=coco[0], custom_imports__imports=["awapose_ext", "spy"])
    cfg.custom_hooks = [dict(type="Spy")]
    cfg.randomness.diff_rank_seed = True
    cfg.dump(tmp_path / "config.py")
    env = os.environ | dict(PYTHONPATH=str(tmp_path), GLOO_SOCKET_IFNAME="lo")
    log = mim(
        "train", "mmpose", tmp_path / "config.py", "--resume", "--launcher", "pytorch", "--gpus", 2, env=env
    ).stdout
    assert "right wrist      <-  right_wrist" in log and "center hip       <-  left_hip + right_hip" in log
    for state in (
        *(torch.load(tmp_path / f"rank{n}.pt") for n in (0, 1)),
        read_checkpoint(tmp_path / "epoch_1.pth")["state_dict"],
    ):
        assert_table_1(state, coco[1])


def test_load_from_is_converted_and_ema_sees_the_converted_head(coco, jrdb_root, tmp_path):
    run = runner(quick(TINY, jrdb_root, tmp_path, load_from=coco[0], custom_hooks=[dict(type="EMAHook")]))
    ema = next(hook for hook in run.hooks if type(hook).__name__ == "EMAHook")
    seen = []
    ema.before_train_epoch = lambda run: seen.append(
        {k: v.clone() for k, v in ema.ema_model.module.state_dict().items()}
    )
    assert_table_1(run.train().state_dict(), coco[1])
    assert_table_1(seen[0], coco[1])


def test_resume_on_an_empty_folder_recovers_the_config_files_load_from(coco, jrdb_root, tmp_path):
    quick(TINY, jrdb_root, tmp_path, load_from=coco[0]).dump(tmp_path / "mine.py")
    assert_table_1(trained(config(tmp_path / "mine.py", resume=True, load_from=None)), coco[1])


@pytest.mark.slow
def test_resuming_testing_and_loading_again_never_convert_twice(coco, jrdb_root, tmp_path):
    write_table(
        table := tmp_path / "table.json",
        {n: tuple(COCO.keypoints[i] for i in row) for n, row in zip(JRDB.keypoints, TABLE_1, strict=True)},
    )
    options = dict(init__checkpoint=coco[0], init__table=str(table))
    trained(quick(TINY, jrdb_root, tmp_path, **options))
    resumed = runner(quick(TINY, jrdb_root, tmp_path, resume=True, train_cfg__max_epochs=2, **options))
    assert_table_1(resumed.train().state_dict(), coco[1])
    assert (resumed.epoch, resumed.iter) == (2, 2)
    again = quick(TINY, jrdb_root, tmp_path / "again", load_from=str(tmp_path / "epoch_2.pth"), **options)
    assert_table_1(trained(again), coco[1])
    (tester := runner(again)).test()
    assert_table_1(tester.model.state_dict(), coco[1])


@pytest.mark.parametrize(
    ("meta", "options"),
    [
        (dict(config="data = dict(train=dict(type='TopDownCocoDataset'))"), {}),
        ({}, dict(init__source="coco")),
    ],
)
def test_a_0x_checkpoint(coco, jrdb_root, tmp_path, meta, options):
    old = {key.replace("head.", "keypoint_head."): value for key, value in coco[1].items()}
    torch.save(dict(meta=meta, state_dict=old), path := tmp_path / "old.pth")
    assert_table_1(trained(quick(TINY, jrdb_root, tmp_path, init__checkpoint=str(path), **options)), coco[1])


@pytest.mark.slow
def test_a_keypoint_without_a_counterpart_and_a_random_head_keep_their_fresh_weights(awa_root, tmp_path):
    source = source_checkpoint(path := tmp_path / "hrnet_w48_ap10k_256x256-d95ab412_20211029.pth", AP10K, named=False)
    fresh = trained(quick("awa/hrnet-tiny.py", awa_root, tmp_path))
    matched = trained(quick("awa/hrnet-tiny.py", awa_root, tmp_path, init__checkpoint=str(path)))
    random = trained(quick("awa/hrnet-tiny.py", awa_root, tmp_path, init__checkpoint=str(path), init__head="random"))
    weight, tail, paw = HEAD[0], AWA.index["tail_end"], AWA.index["back_left_paw"]
    assert torch.equal(matched[weight][tail], fresh[weight][tail])
    assert torch.equal(matched[weight][paw], source[weight][AP10K.index["L_B_Paw"]])
    assert torch.equal(random[weight], fresh[weight])
    assert torch.equal(random["backbone.conv1.weight"], source["backbone.conv1.weight"])


@pytest.mark.parametrize(
    ("named", "options", "message"),
    [
        (False, {}, "does not say which keypoints"),
        (True, dict(init__source="ap10k"), "not the keypoints of ap10k"),
        (True, dict(resume=True), "its head predicts 'coco'"),
        (True, dict(model__init_cfg=dict(type="Pretrained", checkpoint="x")), "unconverted"),
        (True, dict(model__backbone__extra__stage1__num_channels=[8]), "is for another network"),
        (True, dict(model__head__out_channels=18), "out_channels=17"),
        (True, dict(init__hed="random"), "unknown field `hed`"),
    ],
)
def test_what_would_be_silently_wrong_stops_the_run(jrdb_root, tmp_path, named, options, message):
    source_checkpoint(path := tmp_path / "source.pth", COCO, named=named)
    with pytest.raises(InputError, match=message):
        trained(quick(TINY, jrdb_root, tmp_path, load_from=str(path), **options))


def test_training_from_a_coco_head_without_the_hook_stops(coco, jrdb_root, tmp_path):
    cfg = quick(TINY, jrdb_root, tmp_path, load_from=coco[0])
    del cfg.default_hooks.nearest_match
    with pytest.raises(InputError, match="use NearestMatchInitHook"):
        trained(cfg)


def test_testing_a_coco_head_on_jrdb_stops(coco, jrdb_root, tmp_path):
    with pytest.raises(InputError, match="awapose transfer"):
        runner(quick(TINY, jrdb_root, tmp_path, load_from=coco[0])).test()


@pytest.mark.slow
def test_transfer_does_the_same_to_a_file(awapose, coco, tmp_path):
    table = awapose("transfer", coco[0], "--to", "jrdb", "--out", tmp_path / "jrdb.pth").stdout
    assert "left foot        <-  left_ankle" in table
    assert_table_1(init_model(config_path(TINY), str(tmp_path / "jrdb.pth"), device="cpu").state_dict(), coco[1])
    awapose("transfer", tmp_path / "jrdb.pth", "--to", "jrdb", "--out", tmp_path / "twice.pth")
    assert_table_1(read_checkpoint(tmp_path / "twice.pth")["state_dict"], coco[1])
    awapose("transfer", coco[0], "--to", "awa", "--out", tmp_path / "awa.pth")
    assert Predictor(tmp_path / "awa.pth").skeleton.keypoints == AWA.keypoints
    assert "is an input" in awapose("transfer", coco[0], "--to", "awa", "--out", coco[0], ok=False).stderr
