"""Enforces the user's corrections. `corrected_labels` (N,) holds a class index or `UNLABELED`."""

import torch
from torch import Tensor

UNLABELED = -1


def apply_corrections(
    classes: Tensor, probabilities: Tensor, corrected_labels: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the top two `classes` and `probabilities` (N, 2), with corrected labels at probability 1."""
    is_corrected = (corrected_labels != UNLABELED)[:, None]
    runner_up = torch.where(classes[:, 0] == corrected_labels, classes[:, 1], classes[:, 0])
    return (
        torch.where(is_corrected, torch.stack([corrected_labels, runner_up], 1), classes),
        torch.where(is_corrected, torch.tensor([1.0, 0.0]), probabilities),
    )
