"""Load a label tree of JRDB's real size into both data sets, against `json.load`, and weigh the dataloader's workers.

Exits 1 if a data set takes more than 5 times as long, or a worker adds more than 300 MB. Linux only.
"""

import argparse
import json
import multiprocessing
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np
from benchmark_scoring import write_sequence
from mmengine.config import Config
from mmengine.registry import DATASETS, MODELS, DefaultScope
from mmengine.runner import Runner

from awapose_ext.cli.tables import format_table
from awapose_ext.formats import jrdb_layout as layout
from awapose_ext.formats.images import write_image
from awapose_ext.plugin.pose.fast_input import speed_up_input
from awapose_ext.shipped import config_path


def write_tree(root: Path, sequences: int, frames: int, people: int) -> None:
    """Every frame is a link to one picture."""
    write_image(picture := root / "frame.jpg", np.zeros((layout.HEIGHT, layout.PANORAMA_WIDTH, 3), np.uint8))
    for index in range(sequences):
        write_sequence(root, index, frames, people, layout.PANORAMA_WIDTH)
    for view in layout.labelled_views(root):
        (root / "images" / view.image_folder).mkdir(parents=True)
        for image_id in range(1, frames + 1):
            (root / "images" / view.file_name(image_id)).symlink_to(picture)


def json_seconds(paths: list[Path]) -> float:
    started = time.perf_counter()
    for path in paths:
        with path.open() as file:
            json.load(file)
    return time.perf_counter() - started


def private_megabytes(pid: int | None) -> float:
    """What a process does not share with its parent."""
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("Private_")) / 1000


def measure(root: Path, name: str, files: list[Path], batches: int) -> tuple[str, int, float, float, float]:
    config = Config.fromfile(config_path(name))
    config.merge_from_dict({"data.root": str(root), "train_dataloader.num_workers": 2})
    with DefaultScope.overwrite_default_scope(config.default_scope):
        preprocessor = MODELS.build(config.model.data_preprocessor)  # its imports are not the data set's time
        started = time.perf_counter()
        dataset = DATASETS.build(dict(config.train_dataloader.dataset, split="all"))
        seconds = time.perf_counter() - started
        loader = Runner.build_dataloader(dict(config.train_dataloader, dataset=dataset), seed=0)
    if config.default_scope == "mmpose":
        speed_up_input(loader, preprocessor)
    stream = iter(loader)
    for _ in islice(stream, batches):
        pass
    heaviest = max(private_megabytes(worker.pid) for worker in multiprocessing.active_children())
    return type(dataset).__name__, len(dataset), seconds, seconds / json_seconds(files), heaviest


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sequences", type=int, default=27)
    parser.add_argument("--frames", type=int, default=1037)
    parser.add_argument("--people", type=int, default=22)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_tree(root := Path(folder), args.sequences, args.frames, args.people)
        poses = [layout.pose_file(root, view) for view in layout.labelled_views(root)]
        rows = [
            measure(root, "jrdb/hrnet-w48.py", poses, 150),
            measure(root, "jrdb/faster-rcnn-r50.py", list(root.glob("labels/*/*.json")), 80),
        ]
    print(format_table(["Data set", "samples", "seconds", "ratio to json.load", "MB a worker"], rows, digits=1))
    return int(any(ratio > 5 or megabytes > 300 for *_, ratio, megabytes in rows))


if __name__ == "__main__":
    sys.exit(main())
