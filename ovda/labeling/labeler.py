"""The interface of pseudo-labelers.

A labeler's module imports torch only inside its methods, so that a plan is built without it.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import polars as pl

from ovda.config import BaseConfig
from ovda.datasets.index import Role
from ovda.errors import format_truncated_list
from ovda.store.features import Features

if TYPE_CHECKING:
    from ovda.classifier.classifier import Classifier
    from ovda.classifier.outliers import OutlierModel


class LabelerInput(Enum):
    """What a labeler can request besides the images, the class names and the corrections."""

    TEACHERS = auto()
    VISION_FEATURES = auto()
    BARE_NAMES = auto()
    VOCABULARY = auto()
    """The labeler must then return an outlier model. Predictions flag outliers, and carry `review`."""
    TRUE_LABELS = auto()
    """The run is then marked as supervised."""
    LABEL_FILE = auto()
    SEED = auto()


class TeacherModel(NamedTuple):
    features: Features
    classifier: Classifier


@dataclass(frozen=True)
class LabelingData:
    """A field is empty or None unless the labeler requests it."""

    images: pl.DataFrame
    """`path` and `digest` of the images that are adapted on."""
    class_names: list[str]
    background: str | None
    corrections: pl.DataFrame
    """`digest` and `label`."""
    teachers: dict[str, TeacherModel]
    """By model name, in the order of `select_teachers`."""
    vision_features: Features | None
    bare_names: Classifier | None
    """The run's model with the class names alone as prompts."""
    vocabulary: pl.DataFrame | None
    """`word`, and `names`: its scaled text embedding under the run's model."""
    given_labels: pl.DataFrame | None
    """`path` and `label`: the true labels, or the label file's with `selected`."""
    seed: int | None


class PseudoLabels(NamedTuple):
    table: pl.DataFrame
    """At least `path`, `label`, `confidence`, `selected`, `known` and `digest`."""
    logits: pl.DataFrame | None = None
    """`digest` and `scores`, if the labeler sets `has_logits`."""
    adaptation_weight: float | None = None
    notice: str | None = None
    fit_outliers: Callable[[], OutlierModel] | None = None


class PseudoLabeler(BaseConfig):
    """A labeler's fields are the `labels` settings that it reads."""

    VERSION: ClassVar[int] = 1
    """Part of the cache key, with the class name. Raise it when the same data would get other labels."""
    inputs: ClassVar[frozenset[LabelerInput]]
    has_logits: ClassVar[bool] = False
    auxiliary_teacher_role: ClassVar[Role] = "adapted"
    """The images that a teacher other than the run's model encodes."""

    def select_teachers(self, model: str, requested: list[str]) -> list[str]:
        return sorted(set(requested)) or [model]

    @abstractmethod
    def assign_labels(self, data: LabelingData) -> PseudoLabels: ...

    def prepare_refit(self, data: LabelingData) -> Callable[[pl.DataFrame], PseudoLabels]:
        """Return `assign_labels` as a function of the corrections. A labeler may share work between calls."""
        return lambda corrections: self.assign_labels(replace(data, corrections=corrections))


def format_unselected_classes(table: pl.DataFrame, class_names: list[str]) -> str | None:
    selected_names = set(table.filter("selected")["label"])
    missing_names = [name for name in class_names if name not in selected_names]
    return f"No image was selected for {format_truncated_list(missing_names)}." if missing_names else None
