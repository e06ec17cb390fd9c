"""Confidence-regularised self-training (Zou et al., 2019): CBST plus a KL term to uniform (MRKLD)."""

from typing import TYPE_CHECKING

from pydantic import NonNegativeFloat

from ovda.learners.self_training.cbst import Cbst

if TYPE_CHECKING:
    from torch import Tensor


class Crst(Cbst):
    smoothing: NonNegativeFloat = 0.1
    """The weight of the KL term toward the uniform distribution."""

    def compute_image_losses(self, log_probabilities: Tensor, classes: Tensor) -> Tensor:
        return super().compute_image_losses(
            log_probabilities, classes
        ) - self.smoothing * log_probabilities.mean(1)
