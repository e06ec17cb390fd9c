"""Leave-one-set-out selection among random settings of the consensus method's hyperparameters."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from benchmarks.suites import Case


def draw_candidates[T](defaults: T, names: Iterable[str], count: int) -> list[T]:
    """Return copies of the dataclass `defaults`, with each of `names` between half and twice its value."""
    uniform, names = random.Random(0).uniform, list(names)
    return [
        replace(defaults, **{name: getattr(defaults, name) * 2 ** uniform(-1, 1) for name in names})  # type: ignore[type-var]
        for _ in range(count)
    ]


def select_left_out(scores: Tensor, cases: Sequence[Case]) -> Tensor:
    """Return for each case the candidate with the best mean of `scores` (candidates, cases) on other sets."""
    is_other_set = torch.tensor([[case.dataset != other.dataset for case in cases] for other in cases])
    return (scores @ is_other_set.float()).argmax(0)
