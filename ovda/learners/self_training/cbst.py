"""Class-balanced self-training (Zou et al., 2018): a confidence threshold for each class."""

from typing import TYPE_CHECKING

from pydantic import PositiveInt

from ovda.config import Fraction
from ovda.learners.self_training.data import Labels
from ovda.learners.self_training.encoder_learner import RoundLearner

if TYPE_CHECKING:
    from torch import Tensor


class Cbst(RoundLearner):
    epochs: PositiveInt = 8
    round_epochs: PositiveInt = 2
    portion: Fraction = 0.2
    """The fraction of each class's images that the first round selects."""
    portion_step: Fraction = 0.05
    """The increase of that fraction in each round."""
    most_portion: Fraction = 0.5
    """The maximum of that fraction."""

    def get_portion(self, round_index: int) -> float:
        return min(self.portion + round_index * self.portion_step, max(self.most_portion, self.portion))

    def label_dataset(self, features: Tensor, probabilities: Tensor, round_index: int) -> Labels:
        from ovda.labeling.selection import compute_class_thresholds

        thresholds = compute_class_thresholds(probabilities, self.get_portion(round_index))
        ratio, classes = (probabilities / thresholds).max(1)
        return Labels.from_classes(classes, probabilities)._replace(selected=ratio >= 1)

    def estimate_pass_counts(self) -> tuple[float, int]:
        portions = (self.get_portion(epoch // self.round_epochs) for epoch in range(self.epochs))
        return sum(portions), super().estimate_pass_counts()[1]
