"""Fuses prompts' `text_embeddings` (S, D), whose classes are `class_indexes` (S,), into a scorer."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ovda.classifier.scores import Scorer
from ovda.prompts.settings import Fusion


def fuse_prompts(
    text_embeddings: Tensor, class_indexes: Tensor, class_count: int, fusion: Fusion, logit_scale: float
) -> Scorer:
    if fusion == "weighted" or fusion == "vote":
        return Scorer(stack_prompt_ensemble(text_embeddings, class_indexes, class_count), logit_scale, fusion)
    fuse = compute_two_step_centroids if fusion == "two-step" else compute_class_means
    return Scorer(fuse(text_embeddings, class_indexes, class_count)[None], logit_scale)


def compute_class_means(text_embeddings: Tensor, class_indexes: Tensor, class_count: int) -> Tensor:
    """Return the normalised mean embedding (C, D) of each class."""
    return F.normalize(
        torch.zeros(class_count, text_embeddings.shape[1]).index_add(0, class_indexes, text_embeddings), dim=1
    )


def compute_two_step_centroids(text_embeddings: Tensor, class_indexes: Tensor, class_count: int) -> Tensor:
    """Return normalised means (C, D), with prompts weighted by their cosine to the class mean (PEST, Eq.

    4).
    """
    weights = (
        text_embeddings * compute_class_means(text_embeddings, class_indexes, class_count)[class_indexes]
    ).sum(1, keepdim=True)
    return compute_class_means(weights * text_embeddings, class_indexes, class_count)


def stack_prompt_ensemble(text_embeddings: Tensor, class_indexes: Tensor, class_count: int) -> Tensor:
    """Return (P, C, D): the p-th prompt of every class. A class with fewer than P prompts repeats them."""
    prompt_counts = class_indexes.bincount(minlength=class_count)
    row_indexes = (
        prompt_counts.cumsum(0)
        - prompt_counts
        + torch.arange(int(prompt_counts.max()))[:, None] % prompt_counts
    )
    return text_embeddings[class_indexes.argsort(stable=True)[row_indexes]]
