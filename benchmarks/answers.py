"""The default method's accuracy on whole sets after true labels, given ten at a time in review order."""

import argparse

import torch
from torch import Tensor

from benchmarks.consensus import compute_calibration_error
from benchmarks.model_selection import draw_candidates, select_left_out
from benchmarks.suites import Case, add_suite_arguments, iter_cases
from ovda.labeling.consensus.transductive import ConsensusModel
from ovda.labeling.corrections import UNLABELED
from ovda.labeling.hyperparameters import DEFAULT_HYPERPARAMETERS, ConsensusHyperparameters

ANSWERS_PER_ROUND, ROUND_COUNT = 10, 5
SEARCHED_NAMES = (
    "probe_variance",
    "probe_base_scale",
    "raw_feature_weight",
    "refinement_weight",
    "anchor_weight",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_suite_arguments(parser)
    parser.add_argument("--candidates", type=int, default=12, help="random settings for the left-out figure")
    args = parser.parse_args()
    cases = list(iter_cases(args, "all"))
    results = torch.stack([simulate_answers(case, DEFAULT_HYPERPARAMETERS) for case in cases])
    for case, result in zip(cases, results, strict=True):
        print_rounds(case.dataset, result[0])
    print_rounds("mean", results[:, 0].mean(0))
    print_rounds("calibration error x 100", 100 * results[:, 1].mean(0))
    if candidates := draw_candidates(DEFAULT_HYPERPARAMETERS, SEARCHED_NAMES, args.candidates):
        accuracies = torch.stack(
            [
                torch.stack([simulate_answers(case, candidate)[0] for case in cases])
                for candidate in candidates
            ]
        )
        selected = select_left_out(accuracies.mean(2), cases)
        print_rounds("each set left out", accuracies[selected, torch.arange(len(cases))].mean(0))


def simulate_answers(case: Case, hyperparameters: ConsensusHyperparameters) -> Tensor:
    """Return (2, rounds): the accuracy and the calibration error over all images, answered ones too."""
    model, answers = (
        ConsensusModel(case.build_image_set(), hyperparameters),
        torch.full_like(case.labels, UNLABELED),
    )
    result, figures = model.fit_corrections(answers), []
    for _ in range(ROUND_COUNT):
        rows = result.review_ranks.argsort()[:ANSWERS_PER_ROUND]
        answers[rows] = case.labels[rows]
        result = model.fit_corrections(answers)
        error = compute_calibration_error(result.probabilities[:, 0], result.classes[:, 0] == case.labels)
        figures.append((case.compute_accuracy(result.classes[:, 0]), error))
    return torch.tensor(figures).T


def print_rounds(title: str, values: Tensor) -> None:
    print(f"{title:26}", *(f"{value:5.1f}" for value in values), flush=True)


if __name__ == "__main__":
    main()
