"""The base of learners that train a few tensors on cached features of augmented views."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl
from pydantic import PositiveInt

from ovda.classifier.serialization import Adapter
from ovda.learners.learner import FitResult, Learner, LearnerInput, TrainingData
from ovda.store.checkpoints import Checkpoints

if TYPE_CHECKING:
    from torch import Tensor

    from ovda.encoders.text import TextTower


@dataclass(frozen=True)
class FeatureTrainingData:
    """N distinct images, sorted by digest, and C classes."""

    views: Tensor
    """(N, V, D) features of augmented views."""
    labels: Tensor
    """(N,) class indexes."""
    text_embeddings: Tensor
    """(C, D) unit embeddings of the classes' prompts."""
    prompt_names: list[str]
    text_tower: TextTower
    logit_scale: float
    seed: int
    mixed_precision: bool
    checkpoints: Checkpoints


@dataclass(frozen=True)
class FeatureFitResult:
    class_features: Tensor
    """(P, C, D). The classifier averages the probabilities of the P sets."""
    parameters: dict[str, Tensor]
    """The trained tensors, which are saved with the classifier."""
    losses: list[float]
    """The mean loss of each epoch."""
    adapter: Adapter | None = None
    """The function in `classifier/adapters.py` that computes logits, if `class_features` alone do not."""
    nearest_words: pl.DataFrame | None = None


class FeatureLearner(Learner):
    inputs = frozenset({LearnerInput.VIEWS, LearnerInput.ENCODER})

    views: PositiveInt = 16
    """Augmented views that are encoded for each selected image."""

    @property
    def view_count(self) -> int:
        return self.views

    @abstractmethod
    def fit_features(self, data: FeatureTrainingData) -> FeatureFitResult: ...

    def fit(self, data: TrainingData) -> FitResult:
        import torch

        from ovda.classifier.classifier import Classifier
        from ovda.classifier.scores import Scorer, get_class_weights

        assert data.views is not None
        assert data.encoder is not None
        assert data.prompt_names is not None
        initial, logit_scale = data.prompt_classifier, data.encoder.logit_scale
        digests = data.views.filter_available(data.labels["digest"])
        labels = data.labels.filter(pl.col("digest").is_in(digests))["label"]
        if labels.n_unique() < 2:  # one class would give a constant classifier
            _write_losses(data, [])
            return FitResult(
                initial,
                "Fewer than two classes have selected images, so nothing was learnt: this is zero-shot.",
            )

        result = self.fit_features(
            FeatureTrainingData(
                views=torch.from_numpy(data.views.read(digests)).unflatten(0, (len(digests), -1)),
                labels=data.get_class_indexes(labels),
                text_embeddings=get_class_weights(initial.scorer) / logit_scale,
                prompt_names=data.prompt_names,
                text_tower=data.encoder.text_tower,
                logit_scale=logit_scale,
                seed=data.seed,
                mixed_precision=data.mixed_precision,
                checkpoints=data.checkpoints,
            )
        )
        _write_losses(data, result.losses)
        if result.nearest_words is not None:
            data.write_table("words", "vocabulary", result.nearest_words)
        scorer = Scorer(result.class_features, logit_scale)
        return FitResult(
            Classifier(initial.classes, initial.model, scorer, result.parameters, adapter=result.adapter)
        )


def _write_losses(data: TrainingData, losses: list[float]) -> None:
    table = pl.DataFrame({"loss": pl.Series(losses, dtype=pl.Float32)}).with_row_index("epoch", offset=1)
    data.write_table("table", "losses", table)
