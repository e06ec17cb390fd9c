"""Prompt Ensemble Self-training (arXiv 2306.16658): labels from centroids that fuse text, views and time."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from pydantic import NonNegativeInt

from ovda.config import Fraction
from ovda.learners.self_training.data import EncoderTrainingData, Labels
from ovda.learners.self_training.encoder_learner import MomentumLearner

if TYPE_CHECKING:
    from torch import Tensor

    from ovda.learners.self_training.data import Batch
    from ovda.learners.self_training.state import TrainingState


class Pest(MomentumLearner):
    """The paper's form has `head` "templates" and no `filter_descriptions`."""

    language_ensemble: bool = True
    """Whether the centroids include the text centroids of generated descriptions (Eq. 4)."""
    vision_ensemble: bool = True
    """Whether the centroids include the image centroids of augmented views (Eq. 5)."""
    temporal_ensemble: bool = True
    """Whether the image centroids are a moving average (Eq. 6), and not the present batch's alone."""
    views: NonNegativeInt = 2
    """The augmented views of each image in the image centroids. With 0, they take the centre crop."""
    centroid_momentum: Fraction = 0.99
    """The momentum of the centroids: the paper's lambda. With 1, they stay at their initial values."""
    filter_descriptions: bool = True
    """Whether to drop the generated descriptions that fit none of the images."""

    @property
    def filters_descriptions(self) -> bool:
        return self.filter_descriptions and self.language_ensemble

    def get_prompt_defaults(self) -> dict[str, Any]:
        return {"source": "llm", "fusion": "two-step"} if self.language_ensemble else {}

    def build_head(self, data: EncoderTrainingData) -> Tensor:
        return super().build_head(data) if self.language_ensemble else data.template_embeddings

    def get_view_kinds(self) -> list[str]:
        """The student's view is also the first of the teacher's augmented views."""
        return ["strong", "plain", *["strong"] * (self.views - 1 if self.vision_ensemble else 0)]

    def start_epoch(self, state: TrainingState) -> None:
        if state.epoch == 0 and self.vision_ensemble and self.temporal_ensemble:
            views = state.iter_strong_features(self.views) if self.views else [state.data.features]
            state.buffers["centroids"] = self._fuse_centroids(state, views)

    def label_batch(self, state: TrainingState, batch: Batch) -> Labels:
        from ovda.labeling.centroids import predict_fused_labels

        plain_features = state.encode_view(state.teacher, batch, 1)
        centroids = self._update_centroids(state, batch, plain_features)
        classes = predict_fused_labels(plain_features, state.teacher.head, centroids)
        return Labels.from_classes(classes, state.teacher.compute_logits(plain_features).softmax(1))

    def _update_centroids(self, state: TrainingState, batch: Batch, plain_features: Tensor) -> Tensor:
        """Return the centroids (C, D) that label `batch`."""
        from ovda.labeling.centroids import update_centroids_ema

        if not self.vision_ensemble:
            return self._get_text_centroids(state) if self.language_ensemble else state.teacher.head
        view_indexes = [0, *range(2, self.views + 1)][: self.views]
        views = [state.encode_view(state.teacher, batch, index) for index in view_indexes] or [plain_features]
        if not self.temporal_ensemble:
            return self._fuse_centroids(state, views)
        state.buffers["centroids"] = update_centroids_ema(
            state.buffers["centroids"], views, state.teacher.head, self.centroid_momentum
        )
        return state.buffers["centroids"]

    def _fuse_centroids(self, state: TrainingState, views: Iterable[Tensor]) -> Tensor:
        """Return the image centroids of `views`, plus any text centroids: the first half of Eq. 6."""
        from ovda.labeling.centroids import initialize_centroids

        centroids = initialize_centroids(views, state.teacher.head)
        return centroids + self._get_text_centroids(state) if self.language_ensemble else centroids

    def _get_text_centroids(self, state: TrainingState) -> Tensor:
        return state.data.prompt_scorer.class_features[0].to(state.device)
