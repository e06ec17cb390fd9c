"""A linear head on cached features, fitted by ridge regression toward the zero-shot classifier."""

import polars as pl
from pydantic import PositiveFloat

from ovda.labeling.hyperparameters import HEAD_L2_PENALTY
from ovda.learners.learner import FitResult, Learner, LearnerInput, TrainingData
from ovda.store.features import JointFeatures


class RidgeHeadLearner(Learner):
    VERSION = 2
    inputs = frozenset({LearnerInput.FEATURES, LearnerInput.VISION_FEATURES, LearnerInput.LOGITS})

    decay: PositiveFloat = HEAD_L2_PENALTY
    """The L2 penalty on the distance from the zero-shot classifier."""

    def fit(self, data: TrainingData) -> FitResult:
        import torch

        from ovda.classifier.classifier import Classifier
        from ovda.classifier.scores import get_class_weights, rank_classes
        from ovda.labeling.consensus.transductive import compute_sample_size
        from ovda.labeling.linear import RidgeRegression, compute_margin_correction, fit_ridge_head

        assert data.features is not None
        initial, joint_features = data.prompt_classifier, JointFeatures(data.features, data.vision_features)
        class_weights = get_class_weights(initial.scorer)
        if data.logits is None:
            is_available = pl.col("digest").is_in(joint_features.filter_available(data.labels["digest"]))
            rows = data.labels.filter(is_available).head(compute_sample_size(len(class_weights)))
        else:
            rows = data.labels.join(data.logits, on="digest", maintain_order="left")
        features, labels = (
            torch.from_numpy(joint_features.read(rows["digest"].to_list())),
            data.get_class_indexes(rows["label"]),
        )
        if data.logits is None:
            targets = features[:, : class_weights.shape[1]] @ class_weights.T
            targets += compute_margin_correction(targets, labels)
        else:
            targets = torch.tensor(rows["scores"].to_numpy())

        scorer = fit_ridge_head(RidgeRegression(features, self.decay), targets, class_weights)
        agreement_count = int((rank_classes([features], [scorer], top_k=1).classes[:, 0] == labels).sum())
        data.write_table(
            "table", "fit", pl.DataFrame({"images": len(labels), "labels_kept": agreement_count})
        )
        return FitResult(Classifier(initial.classes, initial.model, scorer, vision=data.vision_spec))
