"""The processes that `torchrun` started, or the one process that there is without it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from awapose_ext.errors import InputError

T = TypeVar("T")
# A process may finish hours before another. One that dies closes its sockets, which ends the wait at once.
_PATIENCE = timedelta(days=14)


@dataclass(frozen=True)
class Ranks:
    """This process's place among those that share a job. Rank 0 merges and reports."""

    rank: int = 0
    size: int = 1
    group: Any = None

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.rank :: self.size]

    def gather(self, value: T) -> list[T]:
        """Wait for every process, and return their values by rank."""
        if self.size == 1:
            return [value]
        from torch import distributed

        values = [value] * self.size
        try:
            distributed.all_gather_object(values, value, group=self.group)
        except RuntimeError:
            raise InputError(f"process {self.rank} stops because another did; see that one's message") from None
        return values

    def check_same(self, value: object, what: str) -> None:
        if any(other != value for other in self.gather(value)):
            raise InputError(f"the processes differ in {what}; give each the same files, options and kind of device")


ALONE = Ranks()


@contextmanager
def joined() -> Iterator[Ranks]:
    """Join the other processes, if any. Only results travel between them, so gloo serves with GPUs too."""
    if "RANK" not in os.environ or os.environ.get("WORLD_SIZE", "1") == "1":
        yield ALONE
        return
    from torch import distributed

    try:
        distributed.init_process_group("gloo")  # joining keeps torch's short timeout
    except (RuntimeError, ValueError) as error:
        raise InputError(f"RANK and WORLD_SIZE are set, but the other processes cannot be joined: {error}") from None
    try:
        yield Ranks(distributed.get_rank(), distributed.get_world_size(), distributed.new_group(timeout=_PATIENCE))
    finally:
        distributed.destroy_process_group()
