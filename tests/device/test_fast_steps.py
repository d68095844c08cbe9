"""The fast path against the plain one, by gradients and updates, however it is launched. On a GPU if there is one."""

import os

import numpy as np
import pytest
from training_steps import GPU, compare, flat

from awapose_ext.plugin.checkpoints import read_checkpoint
from awapose_ext.shipped import config_path

pytestmark = pytest.mark.slow

FLOAT32 = dict(default_hooks__fast__precision="float32")
ACCUMULATE = dict(optim_wrapper__accumulative_counts=3)
CASES = {
    "float32": FLOAT32,
    "unused parameters": dict(FLOAT32, find_unused_parameters=True),
    "accumulation": FLOAT32 | ACCUMULATE,
    "EMA": dict(FLOAT32, custom_hooks=[dict(type="EMAHook", momentum=0.3)]),
    "resumed": dict(FLOAT32, paths=[True, True]),
    "resumed on the other path": dict(FLOAT32, paths=[True, False, True]),
    "SyncBN": dict(FLOAT32, model__backbone__norm_cfg=dict(type="SyncBN")),
    "bfloat16": dict(default_hooks__fast__precision="bfloat16"),
    "float16": dict(default_hooks__fast__precision="float16", paths=[True, True]),
    "AMP": dict(optim_wrapper__type="AmpOptimWrapper", optim_wrapper__loss_scale=512.0),
    "compiled, with accumulation": dict(FLOAT32, default_hooks__fast__compile=True, **ACCUMULATE),
}
SIXTEEN_BITS = {"bfloat16": 0.3, "float16": 0.2, "AMP": 0.3}
"""How far rounding takes the gradients of these untrained models. Wrong ones are at 1 or more."""
LAUNCHES = {
    0: [case for case in CASES if case != "unused parameters" and (GPU or "compiled" not in case)],
    1: ["float32", "unused parameters"],
    2: [case for case in CASES if GPU or case != "SyncBN"],  # torch's SyncBN needs a GPU
}


@pytest.fixture(scope="module")
def results(awa_root, jrdb_root, tmp_path_factory):
    models = dict(pose=("awa/hrnet-tiny.py", awa_root), detector=("jrdb/faster-rcnn-tiny.py", jrdb_root))
    found = {}

    def options(model, case, ranks):
        steps, batch = 13 if "compiled" in case else 4, 4 if model == "pose" else 1
        samples = (steps * batch - batch // 2) * max(ranks, 1)  # so that the last batch is short
        # Steps that are small and follow the gradient's size, so that two runs stay comparable.
        optimizer = dict(optim_wrapper__optimizer__lr=1e-3, optim_wrapper__optimizer__eps=1.0, auto_scale_lr=None)
        data = dict(train_dataloader__dataset__indices=samples, train_dataloader__batch_size=batch)
        return dict(optim_wrapper__optimizer__weight_decay=0) | optimizer | data | CASES[case]

    def of(ranks):
        if ranks not in found:
            cases = {f"{m} {c}": (*models[m], options(m, c, ranks)) for m in models for c in LAUNCHES[ranks]}
            found[ranks] = {}  # so that a launch that fails is not repeated for each case
            found[ranks] = compare(cases, tmp_path_factory.mktemp("steps"), ranks)
        return found[ranks]

    return of


@pytest.mark.parametrize("model", ["pose", "detector"])
@pytest.mark.parametrize(
    ("ranks", "case"),
    [(ranks, case) for ranks, cases in LAUNCHES.items() for case in cases],
    ids=lambda value: {0: "no_launcher", 1: "one_rank", 2: "two_ranks"}.get(value),
)
def test_fast_gradients_and_updates_are_the_plain_ones(results, ranks, model, case):
    result, limit = results(ranks)[f"{model} {case}"], SIXTEEN_BITS.get(case, 0.02)
    assert len(result["gradients"]) >= 2 and np.median(result["gradients"]) < limit and result["update"] < limit, result
    # Now and then rounding reorders two proposals, and the detector then draws other samples for that step.
    assert max(result["gradients"]) < (limit if model == "pose" else limit + 0.1), result
    assert result["in_step"] and result["compiled"] == ("compiled" in case)
    assert (result["wrapper"] == "ScaledOptimWrapper") == (case == "float16")


def test_one_rank_of_mim_ends_with_the_weights_of_a_plain_run(mim, awa_root, tmp_path):
    def weights(name, *arguments):
        options = [f"data.root={awa_root}", "train_cfg.max_epochs=2", "train_dataloader.dataset.indices=48"]
        options += ["randomness.seed=0", "optim_wrapper.optimizer.eps=1e-3", "find_unused_parameters=True"]
        command = ["train", "mmpose", config_path("awa/hrnet-tiny.py"), "--work-dir", tmp_path / name, "--no-validate"]
        env = os.environ | dict(GLOO_SOCKET_IFNAME="lo", NVIDIA_TF32_OVERRIDE="0")
        mim(*command, "--cfg-options", *options, "default_hooks.checkpoint.interval=1", *arguments, env=env)
        states = (read_checkpoint(tmp_path / name / f"epoch_{n}.pth")["state_dict"] for n in (1, 2))
        return [flat(value for value in state.values() if value.ndim == 4) for state in states]

    first, plain = weights("plain", "fast=False")
    fast = weights("fast", "default_hooks.fast.precision=float32", "--launcher", "pytorch", "--gpus", 1)[1]
    assert (fast - plain).norm() < 0.05 * (plain - first).norm()
