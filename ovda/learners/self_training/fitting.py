"""Runs the encoder trainer on a stage's data, and records each epoch's labels."""

import posixpath
from typing import Any

import polars as pl
import torch

from ovda.classifier.classifier import Classifier
from ovda.classifier.scores import Scorer
from ovda.errors import LabelCollapseError
from ovda.labeling.collapse import compute_effective_class_count
from ovda.learners.learner import FitResult, TrainingData
from ovda.learners.self_training.algorithm import Algorithm
from ovda.learners.self_training.data import EncoderTrainingData
from ovda.learners.self_training.description_filter import filter_descriptions
from ovda.learners.self_training.history import EpochSummary
from ovda.learners.self_training.trainer import Trainer


def fit_encoder(learner: Algorithm, data: TrainingData) -> FitResult:
    initial, history = data.prompt_classifier, []

    def record_epoch(epoch: EpochSummary) -> None:
        classes, confidence, selected = epoch.labels
        columns = {
            "label": initial.get_class_names(classes),
            "confidence": confidence.numpy(),
            "selected": selected.numpy(),
        }
        table = pl.DataFrame(columns | {"digest": data.labels["digest"]})
        data.write_table(f"epoch {epoch.number}", f"epoch-{epoch.number}", table)
        history.append(_summarize_epoch(epoch, len(initial.classes)))

    encoder_data, notice = _load_training_data(data), None
    if data.generated_prompts is not None:
        encoder_data, prompts = filter_descriptions(encoder_data, data)
        url = data.write_table("descriptions", "description-filter", prompts)
        if dropped_count := (~prompts["kept"]).sum():
            notice = (
                f"Dropped {dropped_count:,} of the {prompts['generated'].sum():,} generated descriptions, "
                f"which fit no image. They are listed in {url}."
            )
    try:
        student = Trainer(learner, encoder_data).train(record_epoch)
    except LabelCollapseError as error:
        directory = posixpath.dirname(data.write_table("table", "epochs", pl.DataFrame(history)))
        raise LabelCollapseError(f"{error} Each epoch's labels are in {directory}.") from error
    data.write_table("table", "epochs", pl.DataFrame(history))
    weights = {name: tensor.cpu().contiguous() for name, tensor in student.state_dict().items()}
    scorer = Scorer(weights.pop("head")[None], student.logit_scale)
    return FitResult(Classifier(initial.classes, initial.model, scorer, weights), notice)


def _summarize_epoch(epoch: EpochSummary, class_count: int) -> dict[str, Any]:
    return {
        "epoch": epoch.number,
        "loss": epoch.loss,
        "changed": epoch.changed_fraction,
        "selected": int(epoch.labels.selected.sum()),
        "effective_classes": compute_effective_class_count(epoch.labels.classes),
        "class_counts": epoch.labels.classes.bincount(minlength=class_count).tolist(),
    }


def _load_training_data(data: TrainingData) -> EncoderTrainingData:
    assert data.features is not None
    assert data.encoder is not None
    assert data.images is not None
    assert data.corrected_digests is not None
    assert data.zero_shot_classifier is not None
    digests = data.labels["digest"]
    return EncoderTrainingData(
        digests=digests.to_list(),
        read_image=data.images.read,
        features=torch.from_numpy(data.features.read(digests.to_list())),
        initial_labels=data.get_class_indexes(data.labels["label"]),
        template_embeddings=data.zero_shot_classifier.scorer.class_features[0],
        prompt_scorer=data.prompt_classifier.scorer,
        encoder=data.encoder,
        seed=data.seed,
        mixed_precision=data.mixed_precision,
        loader=data.images.loader,
        checkpoints=data.checkpoints,
        preprocessing=data.prompt_classifier.model.preprocessing,
        is_corrected=torch.tensor(digests.is_in(data.corrected_digests.implode()).to_numpy()),
    )
