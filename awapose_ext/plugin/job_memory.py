"""How much memory this job may use. In a container or under Slurm that is far less than the machine has."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def _cgroup_limits(system: Path) -> Iterator[int]:
    """Those of this process's group and of each group above it, in either version of cgroups."""
    groups = system / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            top, names = system / "sys/fs/cgroup", ("memory.max", "memory.high")
        elif "memory" in controllers.split(","):
            top, names = system / "sys/fs/cgroup/memory", ("memory.limit_in_bytes", "memory.memsw.limit_in_bytes")
        else:
            continue
        own = Path(group.lstrip("/"))
        for path in (top / folder / name for folder in (own, *own.parents) for name in names):
            with suppress(OSError, ValueError):  # a container sees only its own part, and 'max' is no limit
                yield int(path.read_text())


def _slurm_limits() -> Iterator[int]:
    """A cluster may enforce them by polling, without cgroups. They are in MiB, and 0 is the whole node."""
    per_node, per_cpu, cpus = (
        int(value) if (value := os.environ.get(f"SLURM_{name}", "")).isdigit() else 0
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    return (mebibytes << 20 for mebibytes in (per_node, per_cpu * cpus) if mebibytes)


def memory_limit(system: Path = Path("/")) -> int:
    """Bytes."""
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *_cgroup_limits(system), *_slurm_limits()])
