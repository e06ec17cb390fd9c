"""CLIP-Adapter (arXiv 2110.04544): a residual bottleneck MLP on the image features."""

from pydantic import PositiveFloat, PositiveInt

from ovda.config import Fraction
from ovda.learners.frozen.feature_learner import FeatureFitResult, FeatureLearner, FeatureTrainingData

REDUCTION = 4


class ClipAdapter(FeatureLearner):
    ratio: Fraction = 0.2
    """The weight of the MLP's output; the input features get `1 - ratio`."""
    epochs: PositiveInt = 200
    """The number of passes over the selected images. The last epoch is the result."""
    batch_size: PositiveInt = 32
    """The number of images in a step."""
    learning_rate: PositiveFloat = 0.002
    """The learning rate, before cosine decay."""

    fusions = ("uniform", "two-step")

    def fit_features(self, data: FeatureTrainingData) -> FeatureFitResult:
        import torch

        from ovda.classifier.adapters import compute_residual_logits
        from ovda.learners.frozen.trainer import (
            create_coop_optimizer,
            initialize_linear_weights,
            train_parameters,
            wrap_cross_entropy,
        )

        width, constants = data.text_embeddings.shape[1], {"ratio": torch.tensor(self.ratio)}
        hidden_width = width // REDUCTION
        class_weights = data.logit_scale * data.text_embeddings.to(data.text_tower.device)
        initial = {
            "down": initialize_linear_weights((hidden_width, width), width, data.seed, "down"),
            "up": initialize_linear_weights((width, hidden_width), hidden_width, data.seed, "up"),
        }
        trained, losses = train_parameters(
            data,
            initial,
            wrap_cross_entropy(
                lambda features, parameters: compute_residual_logits(
                    features, class_weights, parameters | constants
                )
            ),
            create_coop_optimizer(self.epochs, self.batch_size, self.learning_rate),
        )
        return FeatureFitResult(data.text_embeddings[None], trained | constants, losses, "residual")
