"""The default method with each class left off the list in turn, and on yes/no questions."""

import argparse
from collections.abc import Sequence
from dataclasses import asdict, replace
from statistics import mean

import torch
from torch import Tensor

from benchmarks.consensus import build_neighborhood
from benchmarks.model_selection import draw_candidates, select_left_out
from benchmarks.suites import Case, add_suite_arguments, iter_cases
from ovda.labeling.consensus.ood import score_outliers
from ovda.labeling.consensus.transductive import ConsensusModel
from ovda.labeling.corrections import UNLABELED
from ovda.labeling.hyperparameters import DEFAULT_HYPERPARAMETERS, ConsensusHyperparameters

PREVALENCES = (0, 0.05, 0.5, 0.9, 1)
MAX_POSITIVE_COUNT, MIN_POSITIVE_COUNT, QUESTIONS_PER_SET, NEGATIVE_COUNT = 100, 14, 3, 190


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_suite_arguments(parser)
    parser.add_argument("--candidates", type=int, default=8, help="random settings for the left-out figure")
    args = parser.parse_args()
    cases = list(iter_cases(args, "all"))
    print(f"{'':26} AUROC  of the top logit  recall  flagged with a full list")
    figures = torch.tensor([score_missing_classes(case, DEFAULT_HYPERPARAMETERS) for case in cases])
    false_rates = torch.tensor([measure_false_rate(case) for case in cases])
    print_figures(cases, torch.cat([figures, false_rates[:, None]], 1), per_set=True)

    weights = DEFAULT_HYPERPARAMETERS.multiclass_outlier_weights
    candidates = [
        replace(DEFAULT_HYPERPARAMETERS, multiclass_outlier_weights=candidate)
        for candidate in draw_candidates(weights, asdict(weights), args.candidates)
    ]
    if candidates:
        areas = torch.tensor(
            [[score_missing_classes(case, candidate)[0] for case in cases] for candidate in candidates]
        )
        print("With each set left out:")
        print_figures(cases, areas.gather(0, select_left_out(areas, cases)[None]).T, per_set=False)

    print("Accuracy on yes/no questions, with these fractions of yes:", *PREVALENCES)
    print_figures(cases, torch.tensor([score_binary_questions(case) for case in cases]), per_set=True)


def score_missing_classes(case: Case, hyperparameters: ConsensusHyperparameters) -> list[float]:
    """Return the means over the classes of the AUROC, of zero-shot's AUROC, and of the recall."""
    class_weights, logits, figures = torch.stack(case.wordings).mean(0), case.compute_zero_shot_logits(), []
    for index in range(len(class_weights)):
        is_listed, is_outlier = torch.arange(len(class_weights)) != index, case.labels == index
        _, log_odds = score_outliers(
            case.encoder_features[0],
            class_weights[is_listed],
            case.vocabulary,
            build_neighborhood(case),
            hyperparameters,
        )
        areas = [compute_auroc(scores, is_outlier) for scores in (log_odds, -logits[:, is_listed].amax(1))]
        figures.append([*areas, float((log_odds[is_outlier] > 0).float().mean())])
    return torch.tensor(figures).mean(0).tolist()


def measure_false_rate(case: Case) -> float:
    result = ConsensusModel(case.build_image_set()).fit_corrections(torch.full_like(case.labels, UNLABELED))
    return float((result.fit_outliers().compute_log_odds(case.encoder_features[0]) > 0).float().mean())


def score_binary_questions(case: Case) -> list[float]:
    """Return the accuracy at each of `PREVALENCES`. The background class has no prompt of its own here."""
    generator = torch.Generator().manual_seed(0)
    order = torch.randperm(len(case.labels), generator=generator)
    classes = (case.labels.bincount() >= MIN_POSITIVE_COUNT).nonzero()[:, 0]
    classes = classes[torch.randperm(len(classes), generator=generator)[:QUESTIONS_PER_SET]]

    def score_question(index: Tensor, prevalence: float) -> float:
        positives, negatives = order[case.labels[order] == index], order[case.labels[order] != index]
        size = min(
            len(positives[:MAX_POSITIVE_COUNT]) / max(prevalence, 1e-9),
            len(negatives[:NEGATIVE_COUNT]) / max(1 - prevalence, 1e-9),
        )
        rows = torch.cat([positives[: round(size * prevalence)], negatives[: round(size * (1 - prevalence))]])
        question = case.select_rows(rows)
        wordings = [torch.stack([wording[index], torch.zeros_like(wording[0])]) for wording in case.wordings]
        model = ConsensusModel(replace(question, wordings=wordings).build_image_set(background_index=1))
        labels = model.fit_corrections(torch.full_like(rows, UNLABELED)).classes[:, 0]
        return float((labels == (question.labels != index)).float().mean())

    return [mean(score_question(index, prevalence) for index in classes) for prevalence in PREVALENCES]


def compute_auroc(scores: Tensor, is_positive: Tensor) -> float:
    return float((scores[is_positive, None] > scores[~is_positive]).float().mean())


def print_figures(cases: Sequence[Case], figures: Tensor, per_set: bool) -> None:
    class_counts = torch.tensor([float(len(case.wordings[0])) for case in cases])
    rows = {case.dataset: row for case, row in zip(cases, figures, strict=True) if per_set}
    rows |= {
        "mean of the sets": figures.mean(0),
        "mean of the classes": class_counts @ figures / class_counts.sum(),
    }
    for title, row in rows.items():
        print(f"{title:26}", *(f"{value:.3f}" for value in row), flush=True)


if __name__ == "__main__":
    main()
