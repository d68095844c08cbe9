"""The accuracy figures in the docs, measured with the tiny HRNet on the LivestockKeypoints photos.

DATA holds images/ and annotations/{sheep_train,sheep_val,sheep_test,cattle_A}.json. Scores are MMPose's PCK@0.05 at the
last epoch, so no checkpoint is chosen on them. Finished runs in OUT are reused.
"""

import argparse
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.config import Config
from stock import stock_config

from awapose_ext.cli.tables import format_table
from awapose_ext.experiments.learning_curves import read_scalars
from awapose_ext.experiments.runs import Run
from awapose_ext.formats.coco import encode_labels, read_labels
from awapose_ext.formats.files import write_bytes
from awapose_ext.formats.labels import Labels
from awapose_ext.preparation.custom import prepare_custom
from awapose_ext.shipped import config_path
from awapose_ext.skeletons import Skeleton

SEEDS = (0, 1, 2)
TINY = config_path("awa/hrnet-tiny.py")
Options = dict[str, Any]


@dataclass
class Study:
    data: Path
    out: Path
    jobs: int
    sheep_model: Path | None

    def prepare(self, name: str, *files: str) -> Labels:
        prepare_custom([self.data / "annotations" / f"{file}.json" for file in files], self.out / name, model="tiny")
        return read_labels(self.out / name / "all.json")

    def save(self, name: str, labels: Labels) -> str:
        write_bytes(self.out / f"{name}.json", encode_labels(labels))
        return str(self.out / f"{name}.json")

    def split(self, labels: Labels, count: int) -> tuple[Labels, Labels]:
        ids = np.random.default_rng(0).permutation(list(labels.photos)).tolist()
        return labels.subset(ids[:count]), labels.subset(ids[count:])

    def plan(self, name: str, files: Sequence[str], epochs: int, seed: int = 0, changes: Options | None = None) -> Run:
        """A short run of the tiny AwA-Pose recipe, on training and validation files. `fast=False` means all stock."""
        options = {
            "data": dict(root="", protocol=None, train=files[0], val=files[1]),
            "train_dataloader.dataset.type": "PreparedPoseDataset",
            "val_dataloader.dataset.type": "PreparedPoseDataset",
            "model.head.out_channels": len(read_labels(Path(files[0])).skeleton),
            "train_cfg.max_epochs": epochs,
            "train_cfg.val_interval": epochs,
            "default_hooks.checkpoint.interval": epochs,
            "randomness.seed": seed,
            **(changes or {}),
        }
        config = Config.fromfile(TINY)
        config.merge_from_dict(options)
        if not config.fast:
            config = stock_config(TINY, options)
        config.val_evaluator = [config.val_evaluator, dict(type="PCKAccuracy", thr=0.05)]
        config.dump(path := self.out / f"{name}-{seed}.py")
        return Run.plan(path.stem, "mmpose", path, self.out, {})

    def scores(self, runs: Iterable[Run], key: str = "PCK") -> list[list[float]]:
        """Each run's validation scores, in order."""

        def finish(run: Run) -> list[float]:
            run.train().run()
            return [float(value) for value in read_scalars(run.folder)[key].values()]

        with ThreadPoolExecutor(self.jobs) as pool:
            return list(pool.map(finish, runs))

    def sheep(self) -> tuple[Labels, Labels]:
        """sheep_train, and sheep_val with sheep_test."""
        everything = self.prepare("sheep", "sheep_train", "sheep_val", "sheep_test")
        train = read_labels(self.out / "sheep" / "train.json")
        return train, everything.subset(set(everything.photos) - set(train.photos))

    def compare(self, files: Sequence[str], epochs: int, first: int, starts: dict[str, Options]) -> str:
        """The scores of each named `init` at the first validation, after `first` epochs, and at the last."""
        rows = []
        for name, init in starts.items():
            changes: Options = {"init": init, "train_cfg.val_interval": first}
            changes["train_cfg.dynamic_intervals"] = [(first + 2, epochs)]
            curves = self.scores([self.plan(name, files, epochs, seed, changes) for seed in SEEDS])
            rows += [(f"{name}, epoch {n}", *(curve[i] for curve in curves)) for i, n in ((0, first), (-1, epochs))]
        return format_table(["Last layer", *(f"seed {seed}" for seed in SEEDS)], rows)


def recipe(study: Study) -> str:
    """One change at a time to the papers' encoding and schedule, on a slice of sheep_train."""
    held_out, rest = study.split(study.sheep()[0], 70)
    files, epochs = (study.save("recipe-train", rest), study.save("recipe-val", held_out)), 24
    msra = {"codec.type": "MSRAHeatmap", "model.test_cfg.shift_heatmap": True}
    warm_up = dict(type="LinearLR", start_factor=0.05, end=40, by_epoch=False)
    steps = {"param_scheduler": [warm_up, dict(type="MultiStepLR", milestones=[18, 22])]}
    adam = {"optim_wrapper.optimizer.type": "Adam", "optim_wrapper.optimizer.weight_decay": 0}
    variants: dict[str, Options] = {
        "msra-steps-adam": msra | steps | adam,
        "udp-steps-adam": steps | adam,
        "udp-cosine-adam": adam,
        "udp-cosine-adamw": {},
    }
    rows = []
    for name, changes in variants.items():
        runs = [study.plan(name, files, epochs, seed, changes) for seed in SEEDS[:2]]
        rows.append((name, *(c[-1] for key in ("PCK", "awa/PCKB@0.0005") for c in study.scores(runs, key))))
    return format_table(["Recipe", "PCK seed 0", "seed 1", "PCKB@0.0005 seed 0", "seed 1"], rows)


def transfer(study: Study) -> str:
    """From a model of 12 reordered keypoints, trained on one half of sheep_train, to all 18 on the other half."""
    train, held_out = study.sheep()
    first, second = study.split(train, len(train.photos) // 2)
    dropped = {"ear", "chest", "tail", "elbow", "l_hind_hock", "r_hind_hock"}
    names = [name for name in reversed(train.skeleton.keypoints) if name not in dropped]
    pairs = tuple(pair for pair in train.skeleton.flip_pairs if pair[0] in names)
    order = [train.skeleton.index[name] for name in names]
    poses = first.poses.with_(keypoints=first.poses.keypoints[:, order], scores=first.poses.scores[:, order])
    reduced = study.save("reduced", replace(first, poses=poses, skeleton=Skeleton("reduced", tuple(names), pairs)))
    source = study.plan("reduced-source", (reduced, reduced), 30)
    study.scores([source])
    files = study.save("transfer-train", second), study.save("held-out", held_out)
    starts = {head: dict(checkpoint=str(source.checkpoint.find()), head=head) for head in ("match", "random")}
    return study.compare(files, 12, 1, starts)


def fast(study: Study) -> str:
    """Fast training against stock float32 with stock transforms."""
    files = [study.save(name, labels) for name, labels in zip(("sheep-train", "held-out"), study.sheep(), strict=True)]
    rows = []
    for name in ("fast", "stock"):
        runs = [study.plan(name, files, 20, seed, dict(fast=name == "fast")) for seed in SEEDS]
        rows.append((name, *(curve[-1] for curve in study.scores(runs))))
    return format_table(["Training", *(f"seed {seed}" for seed in SEEDS)], rows)


def cattle(study: Study) -> str:
    """From the shipped recipe's sheep model to 50 cattle photos. Both have the same keypoints in the same order."""
    from awapose_ext import Predictor
    from awapose_ext.jobs.suggest import suggest_from

    sheep = study.sheep()[0].skeleton
    if study.sheep_model is None:
        source = Run.plan(
            "sheep", "mmpose", study.out / "sheep" / "config.py", study.out, {}, options=["randomness.seed=0"]
        )
        source.train().run()
        study.sheep_model = source.checkpoint.find()
    few, rest = study.split(study.prepare("cattle", "cattle_A"), 50)
    files = study.save("cattle-train", few), study.save("cattle-val", rest)
    found, _ = suggest_from(Path(files[0]), Predictor(study.sheep_model, backend="reference"))
    right, empty = sum(row == (i,) for i, row in enumerate(found.rows)), found.rows.count(())
    starts: dict[str, Options] = {"random": dict(head="random")}
    starts["known"] = dict(table=dict(zip(few.skeleton.keypoints, sheep.keypoints, strict=True)))
    if any(found.rows):
        starts["suggested"] = dict(table={name: list(row) for name, row in found.table.items()})
    heads = study.compare(files, 40, 5, {k: dict(v, checkpoint=str(study.sheep_model)) for k, v in starts.items()})
    return f"{found}\nOf {len(found.rows)} rows, {right} are the known ones and {empty} are empty.\n\n{heads}"


STUDIES: dict[str, Callable[[Study], str]] = {study.__name__: study for study in (recipe, transfer, fast, cattle)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--out", type=Path, default=Path("work_dirs/livestock"))
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time, each on one core")
    parser.add_argument("--sheep-model", type=Path, metavar="CKPT", help="the cattle study's source, if you have one")
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    for name in args.only:
        result = STUDIES[name](Study(args.data.absolute(), args.out.absolute(), args.jobs, args.sheep_model))
        print(f"{name}: {STUDIES[name].__doc__}\n{result}\n", flush=True)


if __name__ == "__main__":
    main()
