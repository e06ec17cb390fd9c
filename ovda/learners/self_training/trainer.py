"""The trainer of all self-training methods, on one process or several."""

from collections.abc import Callable

import torch
from torch import Tensor

from ovda.errors import LabelCollapseError
from ovda.labeling.collapse import compute_effective_class_count, has_collapsed
from ovda.learners.seeds import create_generator
from ovda.learners.self_training.algorithm import Algorithm
from ovda.learners.self_training.batches import shuffle_batches
from ovda.learners.self_training.checkpointer import Checkpointer
from ovda.learners.self_training.data import Batch, EncoderTrainingData
from ovda.learners.self_training.history import EpochSummary
from ovda.learners.self_training.optimizer import compute_schedule_factor, create_optimizer
from ovda.learners.self_training.progress import ProgressReporter
from ovda.learners.self_training.state import TrainingState
from ovda.learners.self_training.step import update_student
from ovda.learners.self_training.student import Student

COLLAPSE_SAMPLE_SIZE = 256  # images that the final encoder labels for the collapse check


class Trainer(TrainingState):
    def __init__(self, algorithm: Algorithm, data: EncoderTrainingData) -> None:
        student = algorithm.create_student(data)
        teacher = algorithm.create_student(data).requires_grad_(False) if algorithm.has_teacher else student
        optimizer = create_optimizer(student, algorithm.weight_decay, algorithm.layer_decay)
        super().__init__(
            data, student, teacher, optimizer, algorithm.epochs, algorithm.batch_size, algorithm.magnitude
        )
        self.algorithm = algorithm
        Checkpointer(self, algorithm.checkpoint_seconds).restore()

    def train(self, on_epoch_end: Callable[[EpochSummary], object]) -> Student:
        """Return the trained student. `on_epoch_end` is also called for epochs restored from a checkpoint."""
        # A local: as an attribute, its reference cycle would keep gigabytes alive after training.
        checkpointer = Checkpointer(self, self.algorithm.checkpoint_seconds)
        with ProgressReporter(
            self.algorithm, len(self.data.digests), COLLAPSE_SAMPLE_SIZE, self.process_group.is_main_process
        ) as progress:
            for epoch in range(self.algorithm.epochs):
                self.epoch = epoch
                self._train_epoch(progress, checkpointer)
                summary = self.history.summarize_epoch(self.epoch)
                if self.process_group.is_main_process:
                    on_epoch_end(summary)
                self._check_collapse(slice(None), summary.labels.classes, f"in epoch {summary.number}")
        # An epoch's labels lag behind the final weights, so those are checked separately.
        order = torch.randperm(len(self.data.digests), generator=create_generator("check"))
        image_indexes = order[:COLLAPSE_SAMPLE_SIZE]
        with torch.no_grad():
            labels = self.student.compute_logits(self.encode_plain_views(image_indexes)).argmax(1).cpu()
        self._check_collapse(image_indexes, labels, "in its last epoch")
        return self.student

    def _train_epoch(self, progress: ProgressReporter, checkpointer: Checkpointer) -> None:
        algorithm, epoch, finished_steps = self.algorithm, self.epoch, self.history.count_steps(self.epoch)
        if not finished_steps:
            with torch.no_grad():
                algorithm.start_epoch(self)
        image_indexes = algorithm.select_images(self).nonzero()[:, 0]
        batches = shuffle_batches(image_indexes, algorithm.batch_size, self.data.seed, epoch)
        progress.skip_images(sum(map(len, batches[:finished_steps])))
        loaded_batches = self.load_batches(batches[finished_steps:], algorithm.get_view_kinds(), epoch)
        for step_index, batch in enumerate(loaded_batches, finished_steps):
            start, end = (
                (epoch + index / len(batches)) / algorithm.epochs for index in (step_index, step_index + 1)
            )
            learning_rate = algorithm.learning_rate * compute_schedule_factor(start, end, algorithm.warmup)
            with progress.time_step(len(batch.image_indexes)):
                self.train_step(batch, learning_rate)
            if self.process_group.is_main_process:
                checkpointer.save_if_due()

    def train_step(self, batch: Batch, learning_rate: float) -> None:
        with torch.no_grad():
            labels = self.apply_corrections(batch.image_indexes, self.algorithm.label_batch(self, batch))
        loss = update_student(self.algorithm, self, batch, labels, learning_rate)
        if self.algorithm.has_teacher:
            with torch.no_grad():
                weight = 1 - self.algorithm.get_teacher_momentum(self.history.count_steps())
                torch._foreach_lerp_(list(self.teacher.parameters()), list(self.student.parameters()), weight)
        self.history.record_labels(self.epoch, batch.image_indexes, labels)
        self.history.record_step(self.epoch, loss)

    def _check_collapse(self, image_indexes: Tensor | slice, labels: Tensor, phase: str) -> None:
        initial_labels = self.data.initial_labels[image_indexes]
        if self.data.is_corrected is not None:  # corrections are not the model's predictions
            is_predicted = ~self.data.is_corrected[image_indexes]
            initial_labels, labels = initial_labels[is_predicted], labels[is_predicted]
        if len(labels) and has_collapsed(labels, initial_labels):
            initial_count, final_count = map(compute_effective_class_count, (initial_labels, labels))
            raise LabelCollapseError(
                f"Training collapsed {phase}: the effective number of classes in its labels fell from "
                f"{initial_count:.1f} to {final_count:.1f}. No classifier was written. "
                "Lower train.learning_rate or train.epochs, or choose another --method."
            )
