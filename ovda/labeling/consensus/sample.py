"""Labels a sample that fits in memory. All that does not depend on corrections is computed once."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from ovda.classifier.outliers import OutlierModel
from ovda.labeling.consensus.calibration import estimate_accuracy, find_logit_scale
from ovda.labeling.consensus.ood import Vocabulary, fit_word_suggestions, score_outliers
from ovda.labeling.consensus.probe import Probe
from ovda.labeling.consensus.solver import Solver
from ovda.labeling.consensus.text_logits import Teacher, combine_teacher_logits
from ovda.labeling.corrections import UNLABELED
from ovda.labeling.hyperparameters import HEAD_L2_PENALTY, ConsensusHyperparameters
from ovda.labeling.linear import RidgeRegression
from ovda.labeling.neighborhood import Neighborhood

BACKGROUND_MARGIN = 0.5
ANCHOR_EXPONENT = 8  # of the estimated accuracy: text that is near chance must not resist corrections
MAX_CORRECTED_SCALE = 0.5  # so that a few corrections can rename a confident cluster


class SampleFit(NamedTuple):
    logits: Tensor
    """(N, C) calibrated."""
    outlier_log_odds: Tensor
    """(N,)"""


class Sample:
    def __init__(
        self,
        teachers: Sequence[Teacher],
        vocabulary: Vocabulary,
        background_index: int | None,
        neighborhood: Neighborhood,
        hyperparameters: ConsensusHyperparameters,
    ) -> None:
        """The first of `teachers` is the run's model with its prompts."""
        self.neighborhood, self.hyperparameters = neighborhood, hyperparameters
        self._features, self._background_index = teachers[0].features, background_index
        self._is_foreground = torch.arange(len(teachers[0].class_weights)) != (
            -1 if background_index is None else background_index
        )
        wordings = [teacher.class_weights for teacher in teachers if teacher.features is self._features]
        class_weights = torch.stack(wordings).mean(0)
        if background_index is not None:  # its name is one more negative label
            vocabulary = Vocabulary(
                [*vocabulary.words, None], torch.cat([vocabulary.weights, class_weights[[background_index]]])
            )
        self._outlier_model, self._log_odds = score_outliers(
            self._features, class_weights[self._is_foreground], vocabulary, neighborhood, hyperparameters
        )
        if background_index is not None and len(class_weights) > 2:
            # A descriptive name, such as "empty frame", also competes with the classes directly.
            logits = neighborhood.graph.propagate_labels(
                self._features @ class_weights.T, hyperparameters.outlier_smoothing
            )
            lead = logits[:, background_index] - logits[:, self._is_foreground].amax(1)
            self._log_odds = self._log_odds.maximum(lead - BACKGROUND_MARGIN)
        # The background class is multimodal, so it gets no class model, and its images shape no other.
        is_included = (self._log_odds <= 0) | (background_index is None)
        teacher_logits = [teacher.compute_logits()[:, self._is_foreground] for teacher in teachers]
        text_logits = combine_teacher_logits(teacher_logits, neighborhood.graph, hyperparameters)
        self.solver = Solver(text_logits, is_included, neighborhood, hyperparameters)
        self._logits, rows = self.solver.infer_logits(), is_included | ~is_included.any()
        self._accuracy = estimate_accuracy(text_logits[rows])
        self._scale = find_logit_scale(self._logits[rows], self._accuracy)

    @cached_property
    def _probe(self) -> Probe:
        return Probe(self.neighborhood, self.hyperparameters)

    @cached_property
    def _outlier_regression(self) -> RidgeRegression:
        return RidgeRegression(self._features, HEAD_L2_PENALTY)

    def fit_corrections(self, corrected_labels: Tensor) -> SampleFit:
        """`corrected_labels` (N,) holds a class index or `UNLABELED`."""
        logits, log_odds = self._scale * self._logits, self._log_odds
        if (is_corrected := corrected_labels != UNLABELED).any():
            is_listed = is_corrected & self._is_foreground[corrected_labels]
            binary_logits = self._probe.correct_logits(
                torch.stack([-log_odds, log_odds], 1) / 2,
                torch.where(is_corrected, (~is_listed).long(), UNLABELED),
            )
            log_odds = binary_logits.diff()[:, 0]
            if is_listed.any():
                labels = torch.where(
                    is_listed, self._is_foreground.cumsum(0)[corrected_labels] - 1, UNLABELED
                )
                scale = self.hyperparameters.probe_base_scale * min(self._scale, MAX_CORRECTED_SCALE)
                anchor_weight = self.hyperparameters.anchor_weight * self._accuracy**ANCHOR_EXPONENT
                logits = self._probe.correct_logits(scale * self._logits, labels, anchor_weight)
                logits = self.solver.refine_logits(logits, labels)
        if (index := self._background_index) is not None:
            logits = torch.cat(
                [logits[:, :index], (logits.amax(1) + log_odds)[:, None], logits[:, index:]], 1
            )
        return SampleFit(logits, log_odds)

    def fit_outlier_model(self, log_odds: Tensor) -> OutlierModel:
        """Return a model that approximates `log_odds` (N,), and so also applies to new images."""
        residuals = log_odds - self._outlier_model.compute_log_odds(self._features)
        weights = self._outlier_regression.fit_weights(residuals[:, None])[0]
        has_background = torch.tensor(self._background_index is not None)
        model = self._outlier_model._replace(residual_weights=weights, has_background=has_background)
        return fit_word_suggestions(model, self._features)
