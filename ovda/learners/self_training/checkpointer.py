"""Saves and restores all the state that encoder training needs to resume exactly."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import safetensors.torch
from torch import Tensor

if TYPE_CHECKING:
    from ovda.learners.self_training.state import TrainingState

CHUNK_BYTES = 2**27


class Checkpointer:
    """Saves every `interval_seconds`, not every epoch: a checkpoint is four times the encoder's size."""

    def __init__(self, state: TrainingState, interval_seconds: float) -> None:
        self.interval_seconds = interval_seconds
        self.state, self.checkpoints = state, state.data.checkpoints
        self._saved_at = time.monotonic()

    def save_if_due(self) -> None:
        if time.monotonic() - self._saved_at >= self.interval_seconds:
            self.checkpoints.save(map(safetensors.torch.save, self._iter_chunks()))
            self._saved_at = time.monotonic()

    def restore(self) -> None:
        state, allocated = self.state, self._get_allocated_groups()
        moments: dict[int, dict[str, Tensor]] = {}
        for chunk in self.checkpoints.load():
            for key, tensor in safetensors.torch.load(chunk).items():
                group, _, name = key.partition("/")
                if group in allocated:
                    allocated[group][name].copy_(tensor)
                elif group == "memory":
                    state.buffers[name] = tensor.to(state.device)
                else:
                    moments.setdefault(int(group), {})[name] = tensor
        state.optimizer.load_state_dict(state.optimizer.state_dict() | {"state": moments})

    def _get_allocated_groups(self) -> dict[str, dict[str, Tensor]]:
        """Return the tensors that exist before the first step, by group. They are restored in place."""
        state = self.state
        teacher = {"teacher": state.teacher.state_dict()} if state.teacher is not state.student else {}
        return {"student": state.student.state_dict(), "history": state.history.tensors} | teacher

    def _iter_chunks(self) -> Iterator[dict[str, Tensor]]:
        """Yield chunks of about `CHUNK_BYTES`. The group of Adam's moments is the parameter's index."""
        groups = self._get_allocated_groups() | {"memory": self.state.buffers}
        groups |= self.state.optimizer.state_dict()["state"]
        chunk: dict[str, Tensor] = {}
        for group, tensors in groups.items():
            for name, tensor in tensors.items():
                if sum(value.nbytes for value in chunk.values()) > CHUNK_BYTES:
                    yield chunk
                    chunk = {}
                chunk[f"{group}/{name}"] = tensor.detach().cpu().contiguous()
        yield chunk
