"""The default method without answers: accuracy, calibration, left-out figures and the ablation."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from statistics import mean

import torch
from torch import Tensor

from benchmarks.model_selection import draw_candidates, select_left_out
from benchmarks.suites import Case, add_suite_arguments, iter_cases
from ovda.labeling.consensus.sample import Sample
from ovda.labeling.consensus.text_logits import Teacher
from ovda.labeling.consensus.transductive import ConsensusModel
from ovda.labeling.corrections import UNLABELED
from ovda.labeling.hyperparameters import DEFAULT_HYPERPARAMETERS, ConsensusHyperparameters
from ovda.labeling.neighborhood import Neighborhood

BIN_COUNT = 15
ABLATIONS = {
    "the bare names": "alternative_prior",
    "the prototypes": "prototype_weight",
    "the Gaussians": "gaussian_weight",
    "the class priors": "prior_weight",
    "the neighbours": "neighbor_weight",
}
SEARCHED_NAMES = [
    *ABLATIONS.values(),
    "information_exponent",
    "information_margin",
    "size_exponent",
    "class_count_exponent",
]
WHITENING_VALUES = (0.25, 0.35, 0.45)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_suite_arguments(parser)
    parser.add_argument("--candidates", type=int, default=45, help="random settings for the left-out figure")
    args = parser.parse_args()
    cases = list(iter_cases(args))

    results = [
        ConsensusModel(case.build_image_set()).fit_corrections(torch.full_like(case.labels, UNLABELED))
        for case in cases
    ]
    zero_shot = [case.compute_zero_shot_logits().softmax(1).topk(1) for case in cases]
    for title, outputs in (
        ("zero-shot", zero_shot),
        ("consensus", [(result.probabilities, result.classes) for result in results]),
    ):
        accuracies = [
            case.compute_accuracy(classes[:, 0]) for case, (_, classes) in zip(cases, outputs, strict=True)
        ]
        errors = [
            compute_calibration_error(probabilities[:, 0], classes[:, 0] == case.labels)
            for case, (probabilities, classes) in zip(cases, outputs, strict=True)
        ]
        print_gains(title, cases, accuracies)
        for suite in args.suites:
            for mixes in ({case.mix for case in cases}, {"all"}):
                error = mean(
                    error
                    for case, error in zip(cases, errors, strict=True)
                    if case.suite == suite.name and case.mix in mixes
                )
                print(f"  calibration error, {suite.name}, {len(mixes)} mixes: {error:.3f}")
        for case, accuracy in zip(cases, accuracies, strict=True):
            print(f"  {case.dataset} {accuracy:.1f}" * (case.mix == "all"), end="")
        print()

    print_gains(
        "the solver without the head", cases, [score_solver(case, DEFAULT_HYPERPARAMETERS) for case in cases]
    )
    for title, name in ABLATIONS.items():
        hyperparameters = replace(DEFAULT_HYPERPARAMETERS, **{name: 0})
        print_gains(f"without {title}", cases, [score_solver(case, hyperparameters) for case in cases])
    one_encoder = [replace(case, encoder_features=case.encoder_features[:1]) for case in cases]
    print_gains(
        "without DINOv2", cases, [score_solver(case, DEFAULT_HYPERPARAMETERS) for case in one_encoder]
    )
    if args.candidates:
        print_gains("each set left out", cases, score_left_out(cases, args.candidates))


def score_left_out(cases: Sequence[Case], candidate_count: int) -> list[float]:
    candidates = [
        replace(candidate, whitening=WHITENING_VALUES[index % len(WHITENING_VALUES)])
        for index, candidate in enumerate(
            draw_candidates(DEFAULT_HYPERPARAMETERS, SEARCHED_NAMES, candidate_count)
        )
    ]
    accuracies = torch.tensor(
        [[score_solver(case, candidate) for candidate in candidates] for case in cases]
    ).T
    gains = accuracies - torch.tensor(
        [case.compute_accuracy(case.compute_zero_shot_logits().argmax(1)) for case in cases]
    )
    selected = select_left_out(gains + gains.clamp(max=0), cases)  # a loss counts twice
    return accuracies.gather(0, selected[None])[0].tolist()


def score_solver(case: Case, hyperparameters: ConsensusHyperparameters) -> float:
    """Return the accuracy before the head, which reproduces it within a few images."""
    teachers = [Teacher(case.encoder_features[0], wording) for wording in case.wordings]
    sample = Sample(
        teachers, case.vocabulary, None, build_neighborhood(case, hyperparameters.whitening), hyperparameters
    )
    return case.compute_accuracy(
        sample.fit_corrections(torch.full_like(case.labels, UNLABELED)).logits.argmax(1)
    )


@cache
def build_neighborhood(case: Case, whitening: float = DEFAULT_HYPERPARAMETERS.whitening) -> Neighborhood:
    return Neighborhood(case.encoder_features, replace(DEFAULT_HYPERPARAMETERS, whitening=whitening))


def compute_calibration_error(confidence: Tensor, is_correct: Tensor) -> float:
    bins = (confidence * BIN_COUNT).long().clamp(max=BIN_COUNT - 1)
    return float(
        torch.zeros(BIN_COUNT).index_add(0, bins, confidence - is_correct.float()).abs().sum() / len(bins)
    )


def print_gains(title: str, cases: Sequence[Case], accuracies: Sequence[float]) -> None:
    """A case is harmed if it is below a baseline by more than 1 point and 3 images."""
    for suite in dict.fromkeys(case.suite for case in cases):
        scored = [pair for pair in zip(cases, accuracies, strict=True) if pair[0].suite == suite]
        print(f"{title}, {suite}: {mean(accuracy for _, accuracy in scored):.1f}")
        baselines = {
            "the suite's baseline": [next(iter(case.figures.values())) for case, _ in scored],
            "the model's zero-shot": [
                case.compute_accuracy(case.compute_zero_shot_logits().argmax(1)) for case, _ in scored
            ],
        }
        for name, baseline in baselines.items():
            gains = {
                case: round(accuracy, 1) - round(figure, 1)
                for (case, accuracy), figure in zip(scored, baseline, strict=True)
            }
            harmed = [
                f"{case.dataset} {case.mix} {gain:+.1f}"
                for case, gain in gains.items()
                if gain < -max(1, 300 / len(case.labels)) - 0.05
            ]
            print(
                f"  over {name}: {mean(gains.values()):+.1f}, worst {min(gains.values()):+.1f}, "
                f"{len(harmed)} harmed {harmed[:6]}",
                flush=True,
            )


if __name__ == "__main__":
    main()
