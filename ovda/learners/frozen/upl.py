"""Unsupervised Prompt Learning (arXiv 2204.03649): soft prompts, with both encoders frozen."""

from typing import TYPE_CHECKING, Literal

from pydantic import PositiveFloat, PositiveInt

from ovda.learners.frozen.feature_learner import FeatureFitResult, FeatureLearner, FeatureTrainingData

if TYPE_CHECKING:
    from torch import Tensor

    from ovda.encoders.encoder import Encoder
    from ovda.encoders.text import TextTower


class Upl(FeatureLearner):
    prompts: PositiveInt = 16
    """The ensemble's size. Prompts are trained independently, and their probabilities are averaged."""
    length: PositiveInt = 16
    """Context vectors in a prompt, shared by all classes."""
    position: Literal["end", "middle", "front"] = "end"
    """The position of the class name among the context vectors."""
    epochs: PositiveInt = 50
    """The number of passes over the selected images. The last epoch is the result."""
    batch_size: PositiveInt = 32
    """The number of images in a step."""
    learning_rate: PositiveFloat = 0.002
    """The learning rate, before cosine decay."""

    def check_model(self, model: Encoder, prompt_names: list[str]) -> None:
        self.tokenize_names(model.text_tower, prompt_names)

    def fit_features(self, data: FeatureTrainingData) -> FeatureFitResult:
        import torch

        from ovda.learners.frozen.soft_prompts import PromptEnsemble, initialize_context
        from ovda.learners.frozen.trainer import create_coop_optimizer, train_parameters
        from ovda.prompts.words import find_nearest_words

        ensemble = PromptEnsemble(data, self.tokenize_names(data.text_tower, data.prompt_names), self.prompts)
        width = data.text_tower.embedding.embedding_dim
        initial = [initialize_context(data.seed, index, self.length, width) for index in range(self.prompts)]
        parameters, losses = train_parameters(
            data,
            {"context": torch.stack(initial)},
            ensemble.compute_losses,
            create_coop_optimizer(self.epochs, self.batch_size, self.learning_rate),
            ensemble_size=self.prompts,
            checkpoint_every_epoch=True,
        )
        context = parameters["context"]
        nearest_words = find_nearest_words(data.text_tower, context)
        return FeatureFitResult(
            ensemble.encode_classes(context), parameters, losses, nearest_words=nearest_words
        )

    def tokenize_names(self, text_tower: TextTower, prompt_names: list[str]) -> Tensor:
        prefix_length = {"end": self.length, "middle": self.length // 2, "front": 0}[self.position]
        return text_tower.tokenize_with_slots(prompt_names, prefix_length, self.length - prefix_length)
