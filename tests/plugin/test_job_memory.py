import os
import subprocess
import sys

import pytest

from awapose_ext.plugin.job_memory import memory_limit
from awapose_ext.plugin.pose import image_cache

GB = 1 << 30
JOB = "slurm/job_7/step_0/task_1"


@pytest.mark.parametrize(
    ("groups", "files", "slurm"),
    [
        (f"0::/{JOB}", {"slurm/job_7/memory.max": GB, f"{JOB}/memory.max": "max"}, {}),
        (f"5:cpu:/\n4:memory,hugetlb:/{JOB}\n0::/", {"memory/slurm/job_7/memory.limit_in_bytes": GB}, {}),
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": GB}, {}),  # a container sees its group as the top
        ("0::/", {"memory.max": 2 * GB}, dict(SLURM_MEM_PER_NODE="1024")),
        ("0::/", {}, dict(SLURM_MEM_PER_NODE="0", SLURM_MEM_PER_CPU="256", SLURM_CPUS_ON_NODE="4")),
    ],
)
def test_the_limit_is_the_jobs(tmp_path, monkeypatch, groups, files, slurm):
    assert memory_limit(tmp_path) > GB
    for name, text in {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{k}": v for k, v in files.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    for name, value in slurm.items():
        monkeypatch.setenv(name, value)
    assert memory_limit(tmp_path) == GB


def test_the_cache_takes_half_of_what_the_job_has_left(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "100")
    assert [image_cache.default_budget(used << 20) >> 20 for used in (20, 200)] == [40, 0]


WORKER = """
import atexit, os
import numpy as np
import torch.distributed as dist
from awapose_ext.plugin.pose import image_cache
from mmengine.runner.runner import init_dist

atexit.register(lambda: open(f"{rank}.txt", "a").write(f" {dist.is_initialized()}"))  # the last thing that runs
init_dist("pytorch")
rank, decoded = dist.get_rank(), []
image_cache.read_sample_image = lambda sample: decoded.append(1) or np.full((4, 4, 3), sample["img_id"], np.uint8)
cache = image_cache.shared_by_ranks(dict.fromkeys(range(10), (4, 4)), 49 * (8 + rank))
for turn in range(2):
    if turn == rank:
        assert [cache(dict(img_id=i, labelled_size=(4, 4))).max() for i in range(10)] == list(range(10))
    dist.barrier()
open(f"{rank}.txt", "w").write(f"{len(decoded)} {os.fstat(cache.file.fileno()).st_nlink}")
"""


@pytest.mark.slow
def test_ranks_on_one_machine_share_one_nameless_cache_and_leave_their_group(tmp_path):
    (tmp_path / "worker.py").write_text(WORKER)
    command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2", "worker.py"]
    environment = os.environ | dict(GLOO_SOCKET_IFNAME="lo", CUDA_VISIBLE_DEVICES="")
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert [(tmp_path / f"{rank}.txt").read_text() for rank in range(2)] == ["10 0 False", "2 0 False"]
