"""One update of the student, which is invariant to the split into micro-batches and processes."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from ovda.errors import OvdaError
from ovda.learners.self_training.algorithm import Algorithm
from ovda.learners.self_training.data import Batch, Labels

if TYPE_CHECKING:
    from ovda.learners.self_training.state import TrainingState


def update_student(
    algorithm: Algorithm, state: TrainingState, batch: Batch, labels: Labels, learning_rate: float
) -> float:
    """Take one optimiser step, and return the global batch's loss."""
    state.optimizer.zero_grad(set_to_none=False)
    loss = accumulate_gradients(algorithm, state, batch, labels)
    gradients = [parameter.grad for parameter in state.student.parameters() if parameter.grad is not None]
    state.process_group.all_reduce_sum([loss, *gradients])
    if not (loss + nn.utils.get_total_norm(gradients, foreach=state.device.type != "mps")).isfinite():
        raise OvdaError(
            f"Training diverged at step {state.history.count_steps() + 1}: "
            "the loss or a gradient is not finite. "
            "Lower train.learning_rate, or try --set encode.precision=fp32."
        )
    for group in state.optimizer.param_groups:
        group["lr"] = learning_rate * group["lr_scale"]
    state.optimizer.step()
    return float(loss)


def accumulate_gradients(algorithm: Algorithm, state: TrainingState, batch: Batch, labels: Labels) -> Tensor:
    """Backpropagate this process's part of the loss, and return that part."""
    batch_size, classes = len(batch.image_indexes), labels.classes[batch.shard]
    weights = (labels.selected / labels.selected.sum().clamp(min=1))[batch.shard]
    total_loss, gradient = _differentiate_batch_loss(algorithm, state, batch)
    for rows in state.split_micro_batches(batch):
        logits, auxiliary_losses = state.student(batch.views[rows, 0], batch.seeds[rows])
        log_probabilities = logits.log_softmax(1)
        image_losses = algorithm.compute_image_losses(log_probabilities, classes[rows])
        loss = weights[rows] @ image_losses + auxiliary_losses.sum() / batch_size
        (loss + log_probabilities.exp().sum(0) @ gradient / batch_size).backward()
        total_loss += loss.detach()
    return total_loss


def _differentiate_batch_loss(
    algorithm: Algorithm, state: TrainingState, batch: Batch
) -> tuple[Tensor, Tensor]:
    """Return this process's part of the batch loss, and its gradient (C,) at the mean probabilities.

    A forward-only pass computes the mean. By the chain rule, each micro-batch then needs only that gradient.
    """
    mean = torch.zeros(len(state.student.head), device=state.device)
    if not algorithm.has_batch_loss:
        return mean.sum(), mean
    with torch.no_grad():
        for rows in state.split_micro_batches(batch):
            logits, _ = state.student(batch.views[rows, 0], batch.seeds[rows])
            mean += logits.softmax(1).sum(0) / len(batch.image_indexes)
    state.process_group.all_reduce_sum([mean])
    loss = algorithm.compute_batch_loss(mean.requires_grad_(), state.buffers)
    return loss.detach() / state.process_group.size, torch.autograd.grad(loss, mean)[0]
