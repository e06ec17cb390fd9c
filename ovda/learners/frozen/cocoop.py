"""CoCoOp (arXiv 2203.05557): a soft prompt plus an offset that an MLP predicts from each image."""

from typing import TYPE_CHECKING

from pydantic import PositiveFloat, PositiveInt

from ovda.learners.frozen.feature_learner import FeatureFitResult, FeatureLearner, FeatureTrainingData

if TYPE_CHECKING:
    from torch import Tensor

    from ovda.encoders.encoder import Encoder

INITIAL_CONTEXT, CONTEXT_LENGTH = "a photo of a", 4
REDUCTION = 16


class CoCoOp(FeatureLearner):
    epochs: PositiveInt = 10
    """The number of passes over the selected images. The last epoch is the result."""
    batch_size: PositiveInt = 1
    """The number of images in a step."""
    learning_rate: PositiveFloat = 0.002
    """The learning rate, before cosine decay."""

    fusions = ("uniform", "two-step")

    def check_model(self, model: Encoder, prompt_names: list[str]) -> None:
        model.text_tower.tokenize_with_slots(prompt_names, CONTEXT_LENGTH, 0)

    def fit_features(self, data: FeatureTrainingData) -> FeatureFitResult:
        from ovda.classifier.adapters import compute_conditional_cosines
        from ovda.learners.frozen.trainer import (
            create_coop_optimizer,
            initialize_linear_weights,
            train_parameters,
            wrap_cross_entropy,
        )

        text_tower, width = data.text_tower, data.text_embeddings.shape[1]
        tokens = text_tower.tokenize_with_slots(data.prompt_names, CONTEXT_LENGTH, 0)
        hidden_width = max(1, width // REDUCTION)
        context_tokens = text_tower.tokenize([INITIAL_CONTEXT])[0][tokens[0] < 0]
        initial = {"context": text_tower.embedding(context_tokens.to(text_tower.device))}
        for name, fan_out, fan_in in (
            ("down", hidden_width, width),
            ("up", text_tower.embedding.embedding_dim, hidden_width),
        ):
            initial[name] = initialize_linear_weights((fan_out, fan_in), fan_in, data.seed, name)
            initial[f"{name}_bias"] = initialize_linear_weights((fan_out,), fan_in, data.seed, name, "bias")
        chunks = text_tower.split_chunks(tokens)

        def compute_logits(features: Tensor, parameters: dict[str, Tensor]) -> Tensor:
            return data.logit_scale * compute_conditional_cosines(features, chunks, parameters)

        trained, losses = train_parameters(
            data,
            initial,
            wrap_cross_entropy(compute_logits),
            create_coop_optimizer(self.epochs, self.batch_size, self.learning_rate),
        )
        return FeatureFitResult(
            data.text_embeddings[None], trained | {"tokens": tokens}, losses, "conditional"
        )
