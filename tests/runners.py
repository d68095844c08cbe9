"""Stock runners in this process, for the many cases where a `mim` start each would be too slow."""

import itertools
from pathlib import Path

import mmdet
import mmpose
import torch
from mmengine.config import Config
from mmengine.registry import DefaultScope
from mmengine.runner import Runner
from mmpose.datasets.datasets.utils import parse_pose_metainfo
from mmpose.registry import MODELS

from awapose_ext.shipped import config_path

STOCK_POSE = Path(mmpose.__file__).parent / ".mim/configs"
STOCK_DETECTION = Path(mmdet.__file__).parent / ".mim/configs"
_NUMBERS = itertools.count()


def config(name, **options):
    """A shipped config, or any file. `a__b=1` sets `a.b`."""
    loaded = Config.fromfile(config_path(name))
    loaded.merge_from_dict({key.replace("__", "."): value for key, value in options.items()})
    return loaded


def quick(name, root, work, **options):
    """One epoch of one step at a learning rate of 0, so that the weights stay as they were initialised."""
    settings = dict(
        work_dir=str(work),
        data__root=str(root),
        train_cfg__max_epochs=1,
        optim_wrapper__optimizer__lr=0,
        train_dataloader__dataset__indices=4,
        val_dataloader__dataset__indices=4,
        test_dataloader__dataset__indices=4,
        randomness=dict(seed=0),
        **(dict(data__validation="val_0") if "jrdb" in str(name) else {}),
    )
    return config(name, **settings | options)


def runner(cfg):
    cfg.experiment_name = f"test{next(_NUMBERS)}"  # runners of one name and second share their logs and their state
    cfg.visualizer.name = cfg.experiment_name
    return Runner.from_cfg(cfg)


def scope(name):
    return DefaultScope.overwrite_default_scope(name)


def source_checkpoint(path, skeleton, *, named=True):
    """A tiny HRNet with random weights, saved as MMEngine saves one."""
    cfg = config("jrdb/hrnet-tiny.py", model__head__out_channels=len(skeleton))
    torch.manual_seed(1)
    with scope("mmpose"):
        state = MODELS.build(cfg.model).state_dict()
    meta = dict(cfg=cfg.pretty_text, dataset_meta=parse_pose_metainfo(skeleton.to_metainfo())) if named else {}
    torch.save(dict(meta=meta, state_dict=state), path)
    return state
