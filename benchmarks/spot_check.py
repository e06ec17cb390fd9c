"""Coverage of the spot check's 95% interval, and the answers it needs for the width of Wilson's interval.

Wilson's interval is for a simple random sample. A set of a few hundred images makes the spot check narrower
by the finite population correction alone, so the last column leaves that out, as on a very large set.
"""

import argparse

import numpy as np
import torch
from scipy.stats import hypergeom

from benchmarks.suites import Case, add_suite_arguments, iter_cases
from ovda.evaluation.metrics import compute_wilson_interval
from ovda.evaluation.spot_check import (
    UNANSWERED,
    estimate_accuracy,
    estimate_class_metrics,
    order_spot_checks,
)
from ovda.labeling.consensus.transductive import ConsensusModel
from ovda.labeling.corrections import UNLABELED

WILSON_ANSWER_COUNT = 100
ANSWER_COUNTS = (20, 30, 40, 50, 60, 70, 80, 100, 130)
LARGE_SET_FACTOR = 30
COLUMNS = ("accuracy %", "coverage %", "one class %", "answers", "if large")


class Population:
    """The uncorrected images of a case, after `correction_count` answers in the queue's order."""

    def __init__(self, case: Case, correction_count: int) -> None:
        model, answers = ConsensusModel(case.build_image_set()), torch.full_like(case.labels, UNLABELED)
        for _ in range(correction_count):
            row = model.fit_corrections(answers).review_ranks.argmin()
            answers[row] = case.labels[row]
        result, is_open = model.fit_corrections(answers), answers == UNLABELED
        self.labels, self.true_labels = result.classes[is_open, 0].numpy(), case.labels[is_open].numpy()
        self.confidences = result.probabilities[is_open, 0].numpy()
        self.accuracy = (self.labels == self.true_labels).mean()

    def draw_answers(self, answer_count: int, seed: int) -> np.ndarray:
        rows = order_spot_checks(self.labels, self.confidences, seed)[:answer_count]
        answers = np.full(len(self.labels), UNANSWERED)
        answers[rows] = self.true_labels[rows]
        return answers

    def compute_wilson_width(self) -> float:
        """Return the expected width, over every possible count of correct answers."""
        counts, row_count = np.arange(WILSON_ANSWER_COUNT + 1), len(self.labels)
        chances = hypergeom.pmf(counts, row_count, round(self.accuracy * row_count), WILSON_ANSWER_COUNT)
        intervals = [
            compute_wilson_interval(count / WILSON_ANSWER_COUNT, WILSON_ANSWER_COUNT) for count in counts
        ]
        return chances @ np.ptp(intervals, axis=1)

    def measure_intervals(self, trial_count: int, copy_count: int = 1) -> tuple[float, float]:
        """Return the coverage over `ANSWER_COUNTS`, and the answer count that gives Wilson's mean width.

        `copy_count` adds unanswered copies of every image, which removes the finite population correction.
        """
        labels, confidences = np.tile(self.labels, copy_count), np.tile(self.confidences, copy_count)
        padding = (0, len(labels) - len(self.labels))
        bounds = np.empty((len(ANSWER_COUNTS), trial_count, 2))
        for index, seed in np.ndindex(bounds.shape[:2]):
            answers = np.pad(
                self.draw_answers(ANSWER_COUNTS[index], seed), padding, constant_values=UNANSWERED
            )
            estimate = estimate_accuracy(labels, confidences, answers)
            bounds[index, seed] = estimate.low, estimate.high
        coverage = ((bounds[..., 0] <= self.accuracy) & (self.accuracy <= bounds[..., 1])).mean()
        widths = np.ptp(bounds, axis=2).mean(1)
        return coverage, np.interp(-self.compute_wilson_width(), -widths, ANSWER_COUNTS)

    def measure_class_coverage(self, trial_count: int) -> float:
        """Return the coverage of the accuracy of one class against the rest, for each class in turn."""
        class_indexes, hit_count = np.unique(self.true_labels), 0
        for seed in range(trial_count):
            index = class_indexes[seed % len(class_indexes)]
            answers = self.draw_answers(WILSON_ANSWER_COUNT, seed)
            estimate = estimate_class_metrics(self.labels, self.confidences, answers, index).accuracy
            accuracy = ((self.labels == index) == (self.true_labels == index)).mean()
            hit_count += estimate.low <= accuracy <= estimate.high
        return hit_count / trial_count


def print_row(name: str, values: list[float]) -> None:
    print(f"{name:26}" + "".join(f"{value:13.1f}" for value in values), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_suite_arguments(parser)
    parser.add_argument("--corrections", type=int, default=0, help="answers that the model gets first")
    parser.add_argument("--trials", type=int, default=200)
    args, rows = parser.parse_args(), []
    print(f"{'':26}" + "".join(f"{column:>13}" for column in COLUMNS))
    for case in iter_cases(args, "all"):
        population = Population(case, args.corrections)
        coverage, answer_count = population.measure_intervals(args.trials)
        _, large_answer_count = population.measure_intervals(args.trials // 5, LARGE_SET_FACTOR)
        fractions = [population.accuracy, coverage, population.measure_class_coverage(args.trials)]
        rows.append([*(100 * fraction for fraction in fractions), answer_count, large_answer_count])
        print_row(case.dataset, rows[-1])
    print_row("mean", np.mean(rows, 0))


if __name__ == "__main__":
    main()
