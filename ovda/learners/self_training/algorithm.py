"""The hooks through which a self-training method gives the trainer its labels and its loss."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from ovda.config import Fraction
from ovda.learners.learner import Learner, LearnerInput
from ovda.learners.self_training.data import Batch, EncoderTrainingData, Labels
from ovda.prompts.settings import Fusion

if TYPE_CHECKING:
    from torch import Tensor

    from ovda.learners.self_training.state import TrainingState
    from ovda.learners.self_training.student import Student


def compute_cross_entropy(log_probabilities: Tensor, classes: Tensor) -> Tensor:
    return -log_probabilities.gather(1, classes[:, None])[:, 0]


class Algorithm(Learner):
    """The optimiser's defaults are PEST's, for every method."""

    VERSION = 2

    epochs: PositiveInt = 2
    """The number of passes over the images. The last epoch is the result."""
    batch_size: PositiveInt = 64
    """The global batch size, summed over all processes."""
    learning_rate: PositiveFloat = 1e-5
    """AdamW's learning rate, before warm-up, cosine decay and layer-wise decay."""
    weight_decay: NonNegativeFloat = 0.05
    """AdamW's weight decay, which omits gains and biases."""
    warmup: Fraction = 0.0
    """The fraction of training over which the learning rate rises linearly."""
    layer_decay: Fraction = 1.0
    """The factor on the learning rate for each block further from the output."""
    magnitude: Fraction = 0.9
    """RandAugment's magnitude, as a fraction of each operation's range."""
    head: Literal["prompts", "templates"] = "prompts"
    """The class features of the loss and the classifier: from all prompts, or from the templates alone."""
    checkpoint_seconds: NonNegativeFloat = Field(default=120, exclude=True)
    """The interval between checkpoints, which does not affect the result."""

    inputs = frozenset({LearnerInput.IMAGES, LearnerInput.ENCODER})
    is_self_training = True
    fusions: ClassVar[tuple[Fusion, ...]] = ("uniform", "two-step")
    has_batch_loss: ClassVar[bool] = False

    @property
    def has_teacher(self) -> bool:
        """Whether a momentum encoder follows the student, at `get_teacher_momentum`."""
        return False

    def build_head(self, data: EncoderTrainingData) -> Tensor:
        """Return the unit class features (C, D) of the loss and of the classifier: the paper's W."""
        if self.head == "templates":
            return data.template_embeddings
        mean_features = data.prompt_scorer.class_features.mean(0)
        return mean_features / mean_features.norm(dim=1, keepdim=True)

    def create_student(self, data: EncoderTrainingData) -> Student:
        from ovda.learners.self_training.student import Student

        return Student(data, self.build_head(data))

    def get_view_kinds(self) -> list[str]:
        """Return the kinds of view to generate for each image. The student trains on the first."""
        return ["strong"]

    def get_teacher_momentum(self, step_count: int) -> float:
        raise NotImplementedError

    def start_epoch(self, state: TrainingState) -> None:
        """Prepare `state.epoch`. Tensors that checkpoints must include go in `state.buffers`."""

    def select_images(self, state: TrainingState) -> Tensor:
        """Return a mask (N,) of the images that this epoch trains on."""
        return state.data.initial_labels >= 0

    @abstractmethod
    def label_batch(self, state: TrainingState, batch: Batch) -> Labels: ...

    def compute_image_losses(self, log_probabilities: Tensor, classes: Tensor) -> Tensor:
        """Return the losses (B,), which the trainer averages over the selected images."""
        return compute_cross_entropy(log_probabilities, classes)

    def compute_batch_loss(self, mean_probabilities: Tensor, buffers: dict[str, Tensor]) -> Tensor:
        """Return a scalar loss of the student's `mean_probabilities` (C,) over the global batch."""
        raise NotImplementedError

    def estimate_pass_counts(self) -> tuple[float, int]:
        """Return the approximate numbers of training passes and of forward-only passes over the data."""
        return self.epochs, 0
