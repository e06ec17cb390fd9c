"""The trainer of all learners on frozen features: mini-batch descent with checkpoints."""

import math
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional as F

from ovda.errors import OvdaError
from ovda.io.terminal import create_progress_bar
from ovda.learners.frozen.feature_learner import FeatureTrainingData
from ovda.learners.seeds import create_generator
from ovda.store.checkpoints import Checkpoints

type Parameters = dict[str, Tensor]
type LossFunction = Callable[[Tensor, Tensor, Parameters], Iterable[Tensor]]
"""Maps features (P, B, D) and labels (P, B) to the losses of the P ensemble members, in any number of
groups. Each group is backpropagated before the next is computed, which bounds the memory."""

WARMUP_LEARNING_RATE = 1e-5
MOMENTUM, WEIGHT_DECAY = 0.9, 5e-4  # UPL names neither; these are the defaults that CoOp trains with
CHECKPOINT_SECONDS = 30


class OptimizerConfig(NamedTuple):
    epochs: int
    batch_size: int
    create_optimizer: Callable[[list[Tensor]], torch.optim.Optimizer]
    get_learning_rate: Callable[[float], float]
    """Takes the fractional number of finished epochs."""


def create_coop_optimizer(epochs: int, batch_size: int, learning_rate: float) -> OptimizerConfig:
    """Return CoOp's schedule: SGD with one epoch of warm-up, then cosine decay by epoch."""

    def get_learning_rate(finished_epochs: float) -> float:
        if finished_epochs < 1:
            return WARMUP_LEARNING_RATE
        return learning_rate * (1 + math.cos(math.pi * (int(finished_epochs) - 1) / epochs)) / 2

    create_sgd = partial(torch.optim.SGD, momentum=MOMENTUM, weight_decay=WEIGHT_DECAY)
    return OptimizerConfig(epochs, batch_size, create_sgd, get_learning_rate)


def initialize_linear_weights(shape: tuple[int, ...], fan_in: int, *key_parts: object) -> Tensor:
    """Return seeded weights with the distribution of `torch.nn.Linear`."""
    return (2 * torch.rand(shape, generator=create_generator(*key_parts)) - 1) / math.sqrt(fan_in)


def shuffle_epoch(
    seed: int, member: int, epoch: int, image_count: int, view_count: int
) -> tuple[Tensor, Tensor]:
    """Return the image indexes that an ensemble `member` sees in an epoch, and the view index of each.

    An image cycles through all its views before it repeats one. No random state carries over between epochs.
    """
    order = torch.randperm(image_count, generator=create_generator(seed, member, epoch))
    first_views = torch.randint(view_count, (image_count,), generator=create_generator(seed, member, "views"))
    return order, (first_views[order] + epoch) % view_count


def wrap_cross_entropy(compute_logits: Callable[[Tensor, Parameters], Tensor]) -> LossFunction:
    """Return the loss of a single model, from its function of features (B, D) to logits (B, C)."""
    return lambda features, labels, parameters: [
        F.cross_entropy(compute_logits(features[0], parameters), labels[0])
    ]


def train_parameters(
    data: FeatureTrainingData,
    initial: Parameters,
    compute_losses: LossFunction,
    config: OptimizerConfig,
    ensemble_size: int = 1,
    checkpoint_every_epoch: bool = False,
) -> tuple[Parameters, list[float]]:
    """Return the parameters after the last epoch, and each epoch's mean loss."""
    device = data.text_tower.device
    views, labels = data.views.to(device), data.labels.to(device)
    parameters = {name: tensor.to(device, copy=True).requires_grad_() for name, tensor in initial.items()}
    optimizer = config.create_optimizer(list(parameters.values()))
    losses = _restore_checkpoint(data.checkpoints, parameters, optimizer)
    epoch_steps = math.ceil(len(labels) / config.batch_size)
    deadline = time.monotonic() + CHECKPOINT_SECONDS
    with create_progress_bar("train", config.epochs * epoch_steps, "steps", len(losses)) as progress_bar:
        for epoch in range(len(losses) // epoch_steps, config.epochs):
            orders = [
                shuffle_epoch(data.seed, member, epoch, *views.shape[:2]) for member in range(ensemble_size)
            ]
            batches = torch.stack([torch.stack(order) for order in orders], 1).split(config.batch_size, 2)
            for image_indexes, view_indexes in batches[len(losses) % epoch_steps :]:
                optimizer.param_groups[0]["lr"] = config.get_learning_rate(len(losses) / epoch_steps)
                groups = compute_losses(views[image_indexes, view_indexes], labels[image_indexes], parameters)
                losses.append(update_parameters(optimizer, groups, len(losses) + 1))
                progress_bar.update()
                if time.monotonic() > deadline or (checkpoint_every_epoch and len(losses) % epoch_steps == 0):
                    _save_checkpoint(data.checkpoints, parameters, optimizer, losses)
                    deadline = time.monotonic() + CHECKPOINT_SECONDS
    trained = {name: tensor.detach().cpu() for name, tensor in parameters.items()}
    return trained, torch.tensor(losses).view(config.epochs, -1).mean(1).tolist()


def update_parameters(optimizer: torch.optim.Optimizer, loss_groups: Iterable[Tensor], step: int) -> float:
    """Take one optimiser step on the sum of all losses, and return their mean."""
    optimizer.zero_grad()
    losses = []
    for group in loss_groups:
        group.sum().backward()
        losses.append(group.detach().flatten())
    optimizer.step()
    loss = torch.cat(losses).mean()
    if not all(tensor.isfinite().all() for tensor in [loss, *optimizer.param_groups[0]["params"]]):
        raise OvdaError(
            f"Training diverged at step {step}: the loss or a parameter is not finite. "
            "Lower train.learning_rate, or try --set encode.precision=fp32."
        )
    return loss.item()


def _save_checkpoint(
    checkpoints: Checkpoints, parameters: Parameters, optimizer: torch.optim.Optimizer, losses: list[float]
) -> None:
    state = {"losses": torch.tensor(losses)} | parameters
    for index, moments in optimizer.state_dict()["state"].items():
        state |= {f"{index}/{name}": tensor for name, tensor in moments.items()}
    checkpoints.save(
        [safetensors.torch.save({name: tensor.detach().cpu() for name, tensor in state.items()})]
    )


def _restore_checkpoint(
    checkpoints: Checkpoints, parameters: Parameters, optimizer: torch.optim.Optimizer
) -> list[float]:
    """Load the latest checkpoint in place, and return the loss of each finished step."""
    if not (checkpoint := next(checkpoints.load(), None)):
        return []
    state, optimizer_state = safetensors.torch.load(checkpoint), optimizer.state_dict()
    for name, tensor in state.items():
        if name in parameters:
            parameters[name].detach().copy_(tensor)
        elif "/" in name:
            index, moment_name = name.split("/")
            optimizer_state["state"].setdefault(int(index), {})[moment_name] = tensor
    optimizer.load_state_dict(optimizer_state)
    return state["losses"].tolist()
