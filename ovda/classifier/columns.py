"""Converts a ranking of classes to the columns of a table of labels."""

import polars as pl

from ovda.classifier.scores import Ranking

PROBABILITY_PREFIX = "probability_"


def build_rank_columns(ranking: Ranking, class_names: list[str]) -> list[pl.Series]:
    """Return `label`, `confidence`, `label_2`, `confidence_2` and so on."""
    columns = []
    for index in range(ranking.classes.shape[1]):
        suffix = f"_{index + 1}" if index else ""
        columns.append(pl.Series(f"label{suffix}", class_names).gather(ranking.classes[:, index].numpy()))
        columns.append(pl.Series(f"confidence{suffix}", ranking.probabilities[:, index].numpy()))
    return columns


def build_probability_columns(full_ranking: Ranking, class_names: list[str]) -> list[pl.Series]:
    """Return one column for each class, in the order of `class_names`."""
    probabilities = full_ranking.probabilities.gather(1, full_ranking.classes.argsort(1))
    return [
        pl.Series(PROBABILITY_PREFIX + name, values)
        for name, values in zip(class_names, probabilities.T.numpy(), strict=True)
    ]
