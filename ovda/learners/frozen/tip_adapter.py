"""Tip-Adapter and Tip-Adapter-F (arXiv 2111.03930): a key-value cache of the labelled images."""

import math
from functools import partial
from typing import TYPE_CHECKING

from pydantic import PositiveFloat, PositiveInt

from ovda.learners.frozen.feature_learner import FeatureFitResult, FeatureLearner, FeatureTrainingData

if TYPE_CHECKING:
    from torch import Tensor


class TipAdapter(FeatureLearner):
    """The paper tunes `alpha` and `beta` on true labels. Here both are fixed settings."""

    alpha: PositiveFloat = 2.0
    """The weight of the cache's logits: the median of the authors' initial values, 1.17 to 10."""
    beta: PositiveFloat = 1.0
    """The decay rate of a key's affinity with its cosine distance."""

    fusions = ("uniform", "two-step")

    def fit_features(self, data: FeatureTrainingData) -> FeatureFitResult:
        return FeatureFitResult(data.text_embeddings[None], self.build_cache(data), [], "cache")

    def build_cache(self, data: FeatureTrainingData) -> dict[str, Tensor]:
        import torch

        keys = torch.nn.functional.normalize(data.views.mean(1), dim=1)
        hyperparameters = {"alpha": torch.tensor(self.alpha), "beta": torch.tensor(self.beta)}
        return {"keys": keys, "labels": data.labels} | hyperparameters


class TipAdapterF(TipAdapter):
    """Also trains the keys. Returns the last epoch's, without selection on test accuracy."""

    epochs: PositiveInt = 20
    """The number of passes over the selected images. The last epoch is the result."""
    batch_size: PositiveInt = 256
    """The number of images in a step."""
    learning_rate: PositiveFloat = 0.001
    """The learning rate, before cosine decay."""

    def fit_features(self, data: FeatureTrainingData) -> FeatureFitResult:
        import torch

        from ovda.classifier.adapters import compute_cache_logits
        from ovda.learners.frozen.trainer import OptimizerConfig, train_parameters, wrap_cross_entropy

        def get_learning_rate(finished_epochs: float) -> float:
            return self.learning_rate * (1 + math.cos(math.pi * finished_epochs / self.epochs)) / 2

        cache, device = self.build_cache(data), data.text_tower.device
        constants = {name: tensor.to(device) for name, tensor in cache.items()}
        class_weights = data.logit_scale * data.text_embeddings.to(device)
        trained, losses = train_parameters(
            data,
            {"keys": cache["keys"]},
            wrap_cross_entropy(
                lambda features, parameters: compute_cache_logits(
                    features, class_weights, constants | parameters
                )
            ),
            OptimizerConfig(
                self.epochs, self.batch_size, partial(torch.optim.AdamW, eps=1e-4), get_learning_rate
            ),
        )
        return FeatureFitResult(data.text_embeddings[None], cache | trained, losses, "cache")
