"""MUST (Li et al., 2023): an EMA teacher's confident labels, a fairness loss and masked image modelling."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field, NonNegativeFloat, PositiveInt

from ovda.config import Fraction
from ovda.errors import InputError
from ovda.learners.self_training.data import EncoderTrainingData, Labels
from ovda.learners.self_training.encoder_learner import EncoderLearner

if TYPE_CHECKING:
    from torch import Tensor

    from ovda.encoders.encoder import Encoder
    from ovda.learners.self_training.data import Batch
    from ovda.learners.self_training.state import TrainingState
    from ovda.learners.self_training.student import Student

INITIAL_MOMENTUM, FINAL_MOMENTUM, RAMP_STEPS = 0.99, 0.9998, 500
MIN_CLASSES_FOR_AVERAGING = 512  # from this count, the fairness loss averages over two batches


class Must(EncoderLearner):
    threshold: Fraction = 0.7
    """The confidence that a teacher's label must exceed."""
    mask_ratio: Annotated[float, Field(gt=0, le=1)] = 0.1
    """The fraction of an image's blocks that are masked."""
    mask_size: PositiveInt = 32
    """The side of a masked block, in pixels."""
    fairness_weight: NonNegativeFloat = 1.0
    """The weight of the loss that evens out the classes within a batch."""
    alignment_weight: NonNegativeFloat = 0.2
    """The weight of the loss that aligns masked patches with the image's feature."""

    has_batch_loss = True

    @property
    def has_teacher(self) -> bool:
        return True

    def check_model(self, model: Encoder, prompt_names: list[str]) -> None:
        from ovda.encoders.optimized.vit import is_plain_vit

        if not is_plain_vit(model.network.visual):
            raise InputError(
                f"must masks a standard ViT's patches, but {model.name} has another architecture. "
                "Try --model ViT-B-32."
            )

    def create_student(self, data: EncoderTrainingData) -> Student:
        from ovda.learners.self_training.masked_student import MaskedStudent

        return MaskedStudent(
            data, self.build_head(data), self.mask_ratio, self.mask_size, self.alignment_weight
        )

    def get_view_kinds(self) -> list[str]:
        return ["strong", "weak"]

    def get_teacher_momentum(self, step_count: int) -> float:
        return INITIAL_MOMENTUM + (FINAL_MOMENTUM - INITIAL_MOMENTUM) * min(1, step_count / RAMP_STEPS)

    def label_batch(self, state: TrainingState, batch: Batch) -> Labels:
        features = state.encode_view(state.teacher, batch, 1)
        confidence, classes = state.teacher.compute_logits(features).softmax(1).max(1)
        return Labels(classes, confidence, confidence > self.threshold)

    def compute_batch_loss(self, mean_probabilities: Tensor, buffers: dict[str, Tensor]) -> Tensor:
        mean, weight = mean_probabilities, self.fairness_weight
        if len(mean) >= MIN_CLASSES_FOR_AVERAGING:
            previous_mean, buffers["mean"] = buffers.get("mean", mean.detach()), mean.detach()
            mean, weight = (mean + previous_mean) / 2, 2 * weight
        return -weight * mean.clamp(min=1e-30).log().mean()
