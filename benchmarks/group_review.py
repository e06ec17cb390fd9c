"""Key presses until 99% of the labels are right: answering groups, against the one-at-a-time queue.

The simulated user makes no mistakes, and both stop as soon as the target is reached. The labels are refitted
after each image of the queue, and after each group. A key, a click and a shift-click are one press each.

- In the queue, an image costs one press, whatever the class count.
- In a group, one press labels all images that are left. Before that, the images of each other class cost
  either a click each, if that class is the runner-up of them all, or else their selection and one press.
  Selecting adjacent images costs two presses at most.
"""

import argparse
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor

from benchmarks.suites import Case, add_suite_arguments, iter_cases
from ovda.labeling.consensus.transductive import ConsensusModel
from ovda.labeling.corrections import UNLABELED
from ovda.labeling.groups import propose_groups

TARGET_ERROR_PERCENT = 1


class Effort(NamedTuple):
    presses: int
    images: int
    """The number of images that the user looks at."""


def count_group_presses(true_labels: Sequence[int], runner_ups: Sequence[int]) -> int:
    runs = [(label, len(list(run))) for label, run in groupby(true_labels)]
    costs = []
    for label in set(true_labels):
        selection_cost = 1 + sum(min(length, 2) for run_label, length in runs if run_label == label)
        is_runner_up = [
            other == label for true, other in zip(true_labels, runner_ups, strict=True) if true == label
        ]
        costs.append(min(selection_cost, len(is_runner_up)) if all(is_runner_up) else selection_cost)
    return sum(costs) - max(costs) + 1  # the costliest class is left for the last press


def simulate_review(case: Case, use_groups: bool) -> Effort:
    answers, press_count = torch.full_like(case.labels, UNLABELED), 0
    model = ConsensusModel(case.build_image_set())
    while True:
        result, is_answered = model.fit_corrections(answers), answers != UNLABELED
        if is_target_reached(torch.where(is_answered, answers, result.classes[:, 0]), case.labels):
            return Effort(press_count, int(is_answered.sum()))
        if use_groups:
            [(rows, _)] = propose_groups(
                case.encoder_features[0], result.classes, result.probabilities, is_answered, 1
            )
            press_count += count_group_presses(case.labels[rows].tolist(), result.classes[rows, 1].tolist())
        else:
            rows = [int(result.review_ranks.argmin())]
            press_count += 1
        answers[rows] = case.labels[rows]


def is_target_reached(labels: Tensor, true_labels: Tensor) -> bool:
    return 100 * int((labels != true_labels).sum()) <= TARGET_ERROR_PERCENT * len(labels)


def print_row(name: str, queue: Effort, groups: Effort) -> None:
    ratio = groups.presses / max(queue.presses, 1)
    print(f"{name:26}{queue.presses:8}{groups.presses:8}{ratio:8.2f}{groups.images:18}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_suite_arguments(parser)
    args, efforts = parser.parse_args(), []
    print(f"{'':26}{'queue':>8}{'groups':>8}{'ratio':>8}{'images in groups':>18}")
    for case in iter_cases(args, "all"):
        efforts.append([simulate_review(case, use_groups) for use_groups in (False, True)])
        print_row(case.dataset, *efforts[-1])
    print_row("total", *(Effort(*values) for values in torch.tensor(efforts).sum(0).tolist()))


if __name__ == "__main__":
    main()
