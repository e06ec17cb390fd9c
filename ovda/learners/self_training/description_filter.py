"""Drops the generated descriptions that fit none of the images."""

from dataclasses import replace

import polars as pl
import torch
from torch import Tensor

from ovda.classifier.fusion import fuse_prompts
from ovda.classifier.scores import MAX_SCORES
from ovda.learners.learner import TrainingData
from ovda.learners.self_training.data import EncoderTrainingData


def find_fitting_descriptions(features: Tensor, descriptions: Tensor, template_embeddings: Tensor) -> Tensor:
    """Return a mask (S,) of the `descriptions` (S, D) that fit any of the images' `features` (N, D).

    A description fits an image if their cosine exceeds that of every class's templates (C, D).
    """
    fits = torch.zeros(len(descriptions), dtype=torch.bool)
    for chunk in features.split(max(1, MAX_SCORES // (len(descriptions) + len(template_embeddings)))):
        fits |= (chunk @ descriptions.T > (chunk @ template_embeddings.T).amax(1, keepdim=True)).any(0)
    return fits


def filter_descriptions(
    encoder_data: EncoderTrainingData, data: TrainingData
) -> tuple[EncoderTrainingData, pl.DataFrame]:
    """Return `encoder_data` with the remaining prompts fused, and all prompts with a column `kept`."""
    assert data.generated_prompts is not None
    assert data.fusion is not None
    prompts, templates = data.generated_prompts, encoder_data.template_embeddings
    embeddings = encoder_data.encoder.text_tower.encode(prompts["prompt"].to_list())
    is_kept = find_fitting_descriptions(encoder_data.features, embeddings, templates)
    is_kept |= ~torch.tensor(prompts["generated"].to_numpy())
    scorer = fuse_prompts(
        embeddings[is_kept],
        data.get_class_indexes(prompts["label"])[is_kept],
        len(templates),
        data.fusion,
        encoder_data.prompt_scorer.logit_scale,
    )
    return replace(encoder_data, prompt_scorer=scorer), prompts.with_columns(kept=is_kept.numpy())
