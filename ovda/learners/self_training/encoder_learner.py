"""The base classes of learners that train the image encoder."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from pydantic import PositiveInt

from ovda.config import Fraction
from ovda.learners.learner import FitResult, TrainingData
from ovda.learners.self_training.algorithm import Algorithm
from ovda.learners.self_training.data import Batch, Labels

if TYPE_CHECKING:
    from torch import Tensor

    from ovda.learners.self_training.state import TrainingState


class EncoderLearner(Algorithm):
    def fit(self, data: TrainingData) -> FitResult:
        from ovda.learners.self_training.fitting import fit_encoder

        return fit_encoder(self, data)


class MomentumLearner(EncoderLearner):
    """Labels each batch with a momentum encoder."""

    momentum: Fraction = 0.99
    """The momentum of the encoder that assigns the labels. With 0, it is the student itself."""

    @property
    def has_teacher(self) -> bool:
        return self.momentum > 0

    def get_teacher_momentum(self, step_count: int) -> float:
        return self.momentum


class RoundLearner(EncoderLearner):
    """Relabels all images every `round_epochs` epochs, and trains on the selected ones only."""

    round_epochs: PositiveInt = 1
    """The number of epochs between labellings."""

    @abstractmethod
    def label_dataset(self, features: Tensor, probabilities: Tensor, round_index: int) -> Labels: ...

    def start_epoch(self, state: TrainingState) -> None:
        round_index, epoch_in_round = divmod(state.epoch, self.round_epochs)
        if epoch_in_round:
            labels = state.history.get_labels(state.epoch - 1)
        else:
            features = state.encode_plain_views() if round_index else state.data.features.to(state.device)
            labels = self.label_dataset(
                features, state.student.compute_logits(features).softmax(1), round_index
            )
        state.history.record_labels(state.epoch, slice(None), state.apply_corrections(slice(None), labels))

    def select_images(self, state: TrainingState) -> Tensor:
        return state.history.get_labels(state.epoch).selected

    def label_batch(self, state: TrainingState, batch: Batch) -> Labels:
        return Labels(
            *(
                column[batch.image_indexes].to(state.device)
                for column in state.history.get_labels(state.epoch)
            )
        )

    def estimate_pass_counts(self) -> tuple[float, int]:
        return self.epochs, (self.epochs - 1) // self.round_epochs
