"""SHOT (Liang et al., 2020): information maximisation, plus nearest-centroid pseudo-labels."""

from typing import TYPE_CHECKING

from pydantic import NonNegativeFloat

from ovda.learners.self_training.data import Labels
from ovda.learners.self_training.encoder_learner import RoundLearner

if TYPE_CHECKING:
    from torch import Tensor

EPSILON = 1e-5


class Shot(RoundLearner):
    label_weight: NonNegativeFloat = 0.3
    """The weight of the cross-entropy with the pseudo-labels."""

    has_batch_loss = True

    def label_dataset(self, features: Tensor, probabilities: Tensor, round_index: int) -> Labels:
        from ovda.labeling.centroids import predict_nearest_centroid

        return Labels.from_classes(predict_nearest_centroid(features, probabilities), probabilities)

    def compute_image_losses(self, log_probabilities: Tensor, classes: Tensor) -> Tensor:
        entropy = _compute_entropy(log_probabilities.exp())
        return entropy + self.label_weight * super().compute_image_losses(log_probabilities, classes)

    def compute_batch_loss(self, mean_probabilities: Tensor, buffers: dict[str, Tensor]) -> Tensor:
        return -_compute_entropy(mean_probabilities)


def _compute_entropy(probabilities: Tensor) -> Tensor:
    return -(probabilities * (probabilities + EPSILON).log()).sum(-1)
