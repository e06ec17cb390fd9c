"""Scores whether an image belongs to none of the classes, and suggests a name for it if so."""

from typing import NamedTuple

import polars as pl
import torch
from torch import Tensor

from ovda.classifier.scores import MAX_SCORES

TENSOR_PREFIX = "outliers."


class OutlierModel(NamedTuple):
    """Reads the image-text model's features (N, D). All text embeddings include the logit scale."""

    class_weights: Tensor
    """(C, D) without the background class."""
    top_logits: Tensor
    """(C,) the logit of each class's best images."""
    coefficients: Tensor
    """(3,) of the two deficits of `compute_text_log_odds`, and its intercept."""
    residual_weights: Tensor
    """(D,) the linear part of the score, learnt from neighbours and corrections."""
    word_weights: Tensor
    """(V, D) the vocabulary."""
    word_bias: Tensor
    """(V,) favours the words that other outliers got, so that a group shares one."""
    has_background: Tensor
    """() if true, outliers have a class of their own, so they get a suggestion but no flag."""
    words: list[str | None]
    """None for a word that describes one of the classes."""

    def compute_text_log_odds(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return each image's class (N,), and log-odds from how far that class's logit is below two levels.

        One level is that of the class's best images. The other is the best word's logit (negative labels,
        as in arXiv 2403.20078), which also detects outliers where the class itself has no image.
        """
        logits = features @ self.class_weights.T
        classes = (logits - self.top_logits / 2).argmax(1)
        levels = torch.stack([self.top_logits[classes], (features @ self.word_weights.T).amax(1)], 1)
        deficits = levels - logits.gather(1, classes[:, None])
        return classes, deficits @ self.coefficients[:2] + self.coefficients[2]

    def compute_log_odds(self, features: Tensor) -> Tensor:
        """Return (N,), positive for an outlier."""
        batches = features.split(1 + MAX_SCORES // (len(self.class_weights) + len(self.words)))
        return (
            torch.cat([self.compute_text_log_odds(batch)[1] for batch in batches])
            + features @ self.residual_weights
        )

    def select_words(self, features: Tensor) -> Tensor:
        return (features @ self.word_weights.T + self.word_bias).argmax(1)

    def build_columns(self, features: Tensor) -> list[pl.Series]:
        """Return `fits_no_class` and `suggested_class`. Columns of `features` beyond D are ignored."""
        features = features[:, : len(self.residual_weights)]
        is_outlier = pl.Series("fits_no_class", (self.compute_log_odds(features) > 0).numpy())
        rows, words = is_outlier.arg_true(), pl.Series("suggested_class", self.words, pl.String)
        suggestions = words.gather(self.select_words(features[rows.to_list()]).numpy())
        return [is_outlier & (not self.has_background), words.clear(len(features)).scatter(rows, suggestions)]

    def get_tensors(self) -> dict[str, Tensor]:
        fields = self._asdict().items()
        return {
            TENSOR_PREFIX + name: value.contiguous() for name, value in fields if isinstance(value, Tensor)
        }

    @classmethod
    def pop_tensors(cls, tensors: dict[str, Tensor], words: list[str | None]) -> OutlierModel:
        fields = {name: tensors.pop(TENSOR_PREFIX + name) for name in cls._fields if name != "words"}
        return cls(**fields, words=words)
