"""The interface of learners.

A learner's module imports torch only inside its methods, so that a plan is built without it.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import polars as pl

from ovda.config import BaseConfig
from ovda.prompts.settings import FUSIONS, Fusion
from ovda.store.checkpoints import Checkpoints
from ovda.store.features import Features

if TYPE_CHECKING:
    from torch import Tensor

    from ovda.classifier.classifier import Classifier
    from ovda.encoders.encoder import Encoder
    from ovda.encoders.spec import ModelSpec
    from ovda.images.loader import ImageLoader


class LearnerInput(Enum):
    """What a learner can request besides the selected labels and the prompts' classifier."""

    FEATURES = auto()
    VISION_FEATURES = auto()
    VIEWS = auto()
    """Features of `view_count` augmented views of each selected image."""
    LOGITS = auto()
    """The labeler's logits, if it sets `has_logits`."""
    ENCODER = auto()
    IMAGES = auto()
    """The image files, with their `features`, `corrected_digests` and the `zero_shot_classifier`."""


class TableWriter(Protocol):
    def __call__(self, name: str, filename: str, table: pl.DataFrame) -> str:
        """Store `table` as the step's file `name`, and return its URL. `ovda show train` prints `table`."""


class ImageAccess(NamedTuple):
    read: Callable[[str], bytes]
    """Returns the bytes of the file with a given digest."""
    loader: ImageLoader


@dataclass(frozen=True)
class TrainingData:
    """Images are identified by digest only. An optional field is None unless the learner requests it."""

    labels: pl.DataFrame
    """`digest` and `label` of the distinct selected images, sorted by digest."""
    prompt_classifier: Classifier
    """The zero-shot classifier from all prompts, fused."""
    seed: int
    mixed_precision: bool
    checkpoints: Checkpoints
    write_table: TableWriter
    features: Features | None = None
    vision_features: Features | None = None
    vision_spec: ModelSpec | None = None
    views: Features | None = None
    logits: pl.DataFrame | None = None
    encoder: Encoder | None = None
    prompt_names: list[str] | None = None
    """The class names as they appear in prompts. Set together with `encoder`."""
    images: ImageAccess | None = None
    corrected_digests: pl.Series | None = None
    zero_shot_classifier: Classifier | None = None
    """The zero-shot classifier from the templates alone."""
    generated_prompts: pl.DataFrame | None = None
    """`label`, `prompt` and `generated`, if a language model wrote some and the learner filters those."""
    fusion: Fusion | None = None
    """How `prompt_classifier` fuses the prompts. Set together with `generated_prompts`."""

    def get_class_indexes(self, labels: pl.Series) -> Tensor:
        import torch

        class_indexes = {name: index for index, name in enumerate(self.prompt_classifier.classes)}
        return torch.tensor([class_indexes[label] for label in labels], dtype=torch.long)


class FitResult(NamedTuple):
    classifier: Classifier
    notice: str | None = None


class Learner(BaseConfig):
    """A learner's fields are the `train` settings that it reads."""

    VERSION: ClassVar[int] = 1
    """Part of the cache key, with the class name. Increment it when `fit` changes its results."""
    inputs: ClassVar[frozenset[LearnerInput]]
    fusions: ClassVar[tuple[Fusion, ...]] = FUSIONS
    """The values of `prompts.fusion` that it supports."""
    is_self_training: ClassVar[bool] = False
    """Whether it relabels the images itself. It then ignores the `labels` settings, writes a table
    `epoch N` for each epoch, and runs in all of torchrun's processes."""

    @property
    def view_count(self) -> int:
        return 0

    @property
    def filters_descriptions(self) -> bool:
        return False

    def get_prompt_defaults(self) -> dict[str, Any]:
        """Return the `prompts` settings whose defaults differ for this learner."""
        return {}

    def check_model(self, model: Encoder, prompt_names: list[str]) -> None:
        """Raise `InputError`, before any stage runs, if it cannot train this model on these classes."""

    @abstractmethod
    def fit(self, data: TrainingData) -> FitResult:
        """Return the classifier, and write at least the table named `table`."""
