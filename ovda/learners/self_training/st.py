"""Plain self-training (arXiv 2306.16658, Eq. 3): each image's label is its most probable class."""

from typing import TYPE_CHECKING

from ovda.learners.self_training.data import Labels
from ovda.learners.self_training.encoder_learner import MomentumLearner
from ovda.prompts.settings import FUSIONS

if TYPE_CHECKING:
    from ovda.learners.self_training.data import Batch
    from ovda.learners.self_training.state import TrainingState


class SelfTraining(MomentumLearner):
    """With `momentum` 0 it is Eq. 3 as written, which can collapse."""

    fusions = FUSIONS

    def get_view_kinds(self) -> list[str]:
        return ["strong", "plain"]

    def label_batch(self, state: TrainingState, batch: Batch) -> Labels:
        from ovda.classifier.scores import compute_probabilities

        scorer = state.data.prompt_scorer
        scorer = scorer._replace(class_features=scorer.class_features.to(state.device))
        probabilities = compute_probabilities(state.encode_view(state.teacher, batch, 1), scorer)
        return Labels.from_classes(probabilities.argmax(1), probabilities)
