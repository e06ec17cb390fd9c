"""Data-parallel training under torchrun. Without it, the process group has size 1."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from ovda.errors import OvdaError
from ovda.store.records import Artifact

BROADCAST_TIMEOUT = timedelta(days=30)  # workers wait while the main process runs earlier stages


class ProcessGroup:
    def __init__(self, device: torch.device) -> None:
        """A collective call: every process must construct its group at the same point."""
        is_distributed = dist.is_available() and dist.is_initialized()
        self.rank, self.size = (dist.get_rank(), dist.get_world_size()) if is_distributed else (0, 1)
        if is_distributed and device.type == "cuda":
            torch.cuda.set_device(device)
        self._group: Any = (
            dist.new_group(backend="nccl" if device.type == "cuda" else "gloo") if is_distributed else None
        )

    @property
    def is_main_process(self) -> bool:
        """Only the main process writes to the store and prints."""
        return self.rank == 0

    def get_shard(self, row_count: int) -> slice:
        """Return this process's rows of a batch of `row_count`. The slice may be empty."""
        return slice(row_count * self.rank // self.size, row_count * (self.rank + 1) // self.size)

    def all_reduce_sum(self, tensors: Iterable[Tensor]) -> None:
        """Sum each tensor over all processes, in place."""
        if self.size > 1:
            for handle in [dist.all_reduce(tensor, group=self._group, async_op=True) for tensor in tensors]:
                assert handle is not None
                handle.wait()


@contextmanager
def init_process_group() -> Iterator[int]:
    """Connect the processes that torchrun started, and yield this process's rank."""
    dist.init_process_group("gloo", timeout=BROADCAST_TIMEOUT)
    yield dist.get_rank()
    if dist.get_rank() == 0:
        broadcast_artifacts(None)
    dist.destroy_process_group()


def broadcast_artifacts(artifacts: dict[str, Artifact] | None) -> dict[str, Artifact] | None:
    """Return the main process's `artifacts` in every process: the inputs to train on, or None to exit."""
    objects = [artifacts]
    if dist.is_available() and dist.is_initialized():
        try:
            dist.broadcast_object_list(objects)
        except RuntimeError as error:
            raise OvdaError(
                f"Rank {dist.get_rank()} lost its connection to another training process. "
                "See that process's output."
            ) from error
    return objects[0]
