"""The full-size configs, at their own batch sizes on a GPU, and at small ones in a rehearsal on the CPU."""

import os

import numpy as np
import pytest
from runners import config
from training_steps import GPU, compare

from awapose_ext.experiments.learning_curves import read_scalars
from awapose_ext.shipped import config_path

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not os.environ.get("AWAPOSE_TEST_FULL_SIZE"), reason="`make gpu-check` runs it"),
]
NAMES = ["awa/hrnet-w48.py", "jrdb/hrnet-w48.py", "jrdb/faster-rcnn-r50.py"]


def settings(name, steps):
    batch = config(name).train_dataloader.batch_size if GPU else 1 if "rcnn" in name else 2
    options = {"train_dataloader.batch_size": batch, "train_dataloader.dataset.indices": steps * batch}
    return options | {"model.backbone.init_cfg": None} | ({} if "rcnn" in name else {"init.checkpoint": None})


@pytest.mark.parametrize("name", NAMES)
def test_mim_trains_and_validates_on_the_default_path(mim, name, awa_root, jrdb_root, tmp_path):
    awa, detector = name.startswith("awa"), "rcnn" in name
    options = settings(name, 5 if GPU else 2) | {"data.root": awa_root if awa else jrdb_root}
    options |= {"train_cfg.max_epochs": 3 if GPU else 1, "default_hooks.logger.interval": 1}
    options |= {"log_processor.window_size": 1, "val_dataloader.dataset.indices": 2, "train_cfg.val_interval": 9}
    options |= {} if awa else {"data.validation": "val_0"}
    options |= {"default_hooks.fast.compile": GPU and (awa or detector)}  # the two that the benchmark times
    options |= {"optim_wrapper.optimizer.lr": 1e-3} if detector else {}
    words = [f"{key}={value}" for key, value in options.items()]
    package = "mmdet" if detector else "mmpose"
    log = mim("train", package, config_path(name), "--work-dir", tmp_path, "--cfg-options", *words).stdout
    losses = list(read_scalars(tmp_path)["loss"].values())
    assert len(losses) == (15 if GPU else 2) and np.isfinite(losses).all() and "Epoch(val)" in log
    assert ("Compiling the backbone" in log) == options["default_hooks.fast.compile"] and "without compiling" not in log


def test_fast_gradients_are_the_plain_ones(awa_root, jrdb_root, tmp_path):
    def case(name, root):
        options = {key.replace(".", "__"): value for key, value in settings(name, 1).items()}
        options |= dict(default_hooks__fast__precision="float32", train_dataloader__num_workers=0)
        return name, root, dict(options, optim_wrapper__optimizer__lr=1e-3)

    results = compare(dict(pose=case(NAMES[0], awa_root), detector=case(NAMES[2], jrdb_root)), tmp_path, ranks=1)
    assert all(len(result["gradients"]) == 1 and result["gradients"][0] < 0.05 for result in results.values()), results
