"""The pseudo-labels and the loss of each epoch."""

from typing import NamedTuple

import torch
from torch import Tensor

from ovda.learners.self_training.data import Labels


class EpochSummary(NamedTuple):
    number: int
    """Starts at 1."""
    labels: Labels
    loss: float
    changed_fraction: float
    """The fraction of labels that differ from the previous epoch's, or in epoch 1 from the initial labels."""


class History:
    def __init__(self, initial_labels: Tensor, epoch_count: int) -> None:
        self.initial_labels = initial_labels
        shape = epoch_count, len(initial_labels)
        self.tensors = {
            "classes": torch.zeros(shape, dtype=torch.long),
            "confidence": torch.zeros(shape),
            "selected": torch.zeros(shape, dtype=torch.bool),
            "loss_sums": torch.zeros(epoch_count, dtype=torch.float64),
            "steps": torch.zeros(epoch_count, dtype=torch.long),
        }

    def count_steps(self, epoch: int | None = None) -> int:
        """Return the number of finished steps in `epoch`, or in all epochs if it is None."""
        return int(self.tensors["steps"].sum() if epoch is None else self.tensors["steps"][epoch])

    def get_labels(self, epoch: int) -> Labels:
        return Labels(*(self.tensors[name][epoch] for name in Labels._fields))

    def record_labels(self, epoch: int, image_indexes: Tensor | slice, labels: Labels) -> None:
        for column, values in zip(self.get_labels(epoch), labels, strict=True):
            column[image_indexes] = values.cpu()

    def record_step(self, epoch: int, loss: float) -> None:
        self.tensors["loss_sums"][epoch] += loss
        self.tensors["steps"][epoch] += 1

    def summarize_epoch(self, epoch: int) -> EpochSummary:
        labels = self.get_labels(epoch)
        previous_classes = self.get_labels(epoch - 1).classes if epoch else self.initial_labels
        loss = float(self.tensors["loss_sums"][epoch]) / self.count_steps(epoch)
        return EpochSummary(
            epoch + 1, labels, loss, float((labels.classes != previous_classes).double().mean())
        )
