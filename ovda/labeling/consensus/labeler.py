"""The labeler that runs the transductive solver on cached features."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from ovda.labeling.labeler import LabelerInput, LabelingData, PseudoLabels, TeacherModel
from ovda.labeling.teachers import TopKLabeler

if TYPE_CHECKING:
    from ovda.labeling.consensus.transductive import AuxiliaryTeacher, ImageSet

MAX_LOGITS_WITH_LOADED_MODELS = 2_000_000  # the solver holds a dozen matrices of images x classes


class ConsensusLabeler(TopKLabeler):
    VERSION = 2
    inputs = frozenset(
        {
            LabelerInput.TEACHERS,
            LabelerInput.VISION_FEATURES,
            LabelerInput.BARE_NAMES,
            LabelerInput.VOCABULARY,
        }
    )
    has_logits = True
    auxiliary_teacher_role = "sampled"

    def select_teachers(self, model: str, requested: list[str]) -> list[str]:
        return list(dict.fromkeys([model, *sorted(requested)]))

    def assign_labels(self, data: LabelingData) -> PseudoLabels:
        return self.prepare_refit(data)(data.corrections)

    def prepare_refit(self, data: LabelingData) -> Callable[[pl.DataFrame], PseudoLabels]:
        from ovda.encoders.encoder import unload_encoders
        from ovda.labeling.consensus.transductive import ConsensusModel
        from ovda.labeling.corrections import UNLABELED
        from ovda.labeling.label_table import build_label_table, get_corrected_labels

        digests, images = _read_image_set(data)
        if len(digests) * len(data.class_names) > MAX_LOGITS_WITH_LOADED_MODELS:
            unload_encoders()
        model, votes = ConsensusModel(images), _compute_teacher_votes(data, images)

        def refit_labels(corrections: pl.DataFrame) -> PseudoLabels:
            corrected_labels = get_corrected_labels(replace(data, corrections=corrections), digests.to_list())
            result = model.fit_corrections(corrected_labels)
            columns = votes | {
                "review": result.review_ranks.numpy(),
                "known": (corrected_labels != UNLABELED).numpy(),
                "digest": digests,
            }
            return PseudoLabels(
                build_label_table(
                    data, result.classes, result.probabilities, self.select_rows, pl.DataFrame(columns)
                ),
                pl.DataFrame(
                    {
                        "digest": digests.gather(result.sample_rows.numpy()),
                        "scores": result.sample_logits.numpy(),
                    }
                ),
                result.adaptation_weight,
                fit_outliers=result.fit_outliers,
            )

        return refit_labels


def _read_image_set(data: LabelingData) -> tuple[pl.Series, ImageSet]:
    """Return the digests of the images that have features, and those images."""
    import torch

    from ovda.classifier.scores import get_class_weights
    from ovda.labeling.consensus.ood import Vocabulary
    from ovda.labeling.consensus.transductive import ImageSet
    from ovda.store.features import JointFeatures

    assert data.bare_names is not None
    assert data.vocabulary is not None
    model, *other_teachers = data.teachers.values()
    features = JointFeatures(model.features, data.vision_features)
    digests = pl.Series("digest", features.filter_available(data.images["digest"]), dtype=pl.String)
    return digests, ImageSet(
        len(digests),
        lambda rows: torch.from_numpy(features.read(digests.gather(rows.numpy()).to_list())),
        [get_class_weights(classifier.scorer) for classifier in (model.classifier, data.bare_names)],
        Vocabulary(data.vocabulary["word"].to_list(), torch.tensor(data.vocabulary["names"].to_numpy())),
        [_read_auxiliary_teacher(teacher, digests) for teacher in other_teachers],
        data.class_names.index(data.background) if data.background else None,
    )


def _compute_teacher_votes(data: LabelingData, images: ImageSet) -> dict[str, pl.Series]:
    """Return each model's zero-shot labels, with null for the images that it did not encode."""
    import torch

    from ovda.classifier.scores import Scorer, rank_classes

    class_names, scorer = pl.Series(data.class_names), Scorer(images.wordings[0][None], 1)
    labels = [
        rank_classes([features[:, : images.wordings[0].shape[1]]], [scorer], top_k=1).classes[:, 0]
        for features in images.iter_features()
    ]
    votes = [class_names.gather(torch.cat(labels).numpy())]
    for rows, teacher in images.auxiliary_teachers:
        teacher_labels = class_names.gather(teacher.compute_logits().argmax(1).numpy())
        votes.append(class_names.clear(images.size).scatter(rows.numpy(), teacher_labels))
    return {f"vote_{name}": vote for name, vote in zip(data.teachers, votes, strict=True)}


def _read_auxiliary_teacher(teacher: TeacherModel, digests: pl.Series) -> AuxiliaryTeacher:
    import torch

    from ovda.classifier.scores import get_class_weights
    from ovda.labeling.consensus.text_logits import Teacher
    from ovda.labeling.consensus.transductive import AuxiliaryTeacher

    encoded = (
        digests.to_frame()
        .with_row_index("row")
        .filter(pl.col("digest").is_in(teacher.features.filter_available(digests)))
    )
    features = torch.from_numpy(teacher.features.read(encoded["digest"].to_list()))
    rows = torch.tensor(encoded["row"].to_list(), dtype=torch.long)
    return AuxiliaryTeacher(rows, Teacher(features, get_class_weights(teacher.classifier.scorer)))
