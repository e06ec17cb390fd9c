"""The state of encoder training, with the operations on it that algorithms use."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext

import torch
from torch import Tensor

from ovda.encoders.encoder import Encoder
from ovda.encoders.optimized.vit import is_plain_vit
from ovda.io.terminal import create_progress_bar
from ovda.learners.self_training.batches import load_batches
from ovda.learners.self_training.data import Batch, EncoderTrainingData, Labels
from ovda.learners.self_training.distributed import ProcessGroup
from ovda.learners.self_training.history import History
from ovda.learners.self_training.student import Student

# The most activations in a micro-batch, in tokens x width x layers. Each takes about 50 bytes.
CPU_ACTIVATIONS, ACCELERATOR_ACTIVATIONS = 2**24, 2**26
CPU_IMAGES, ACCELERATOR_IMAGES = 8, 32  # the micro-batch size of other architectures, at 224 px
ACCELERATOR_BYTES = 10e9  # the GPU memory that these limits assume; they scale with it
INITIAL_PASS_EPOCH = -1  # seeds the views of a pass before training, so that no epoch repeats them


def compute_micro_batch_size(encoder: Encoder) -> int:
    max_activations, max_images = CPU_ACTIVATIONS, CPU_IMAGES
    if encoder.device.type != "cpu":
        scale = 1
        if encoder.device.type == "cuda":
            total_bytes = torch.cuda.get_device_properties(encoder.device).total_memory
            scale = max(1, int(total_bytes / ACCELERATOR_BYTES))
        max_activations, max_images = scale * ACCELERATOR_ACTIVATIONS, scale * ACCELERATOR_IMAGES
    if is_plain_vit(visual := encoder.network.visual):
        activations_per_image = visual.positional_embedding.numel() * len(visual.transformer.resblocks)
        return max(1, max_activations // activations_per_image)
    height, width = encoder.preprocessing.size
    return max(1, max_images * 224**2 // (height * width))


class TrainingState:
    def __init__(
        self,
        data: EncoderTrainingData,
        student: Student,
        teacher: Student,
        optimizer: torch.optim.Optimizer,
        epoch_count: int,
        batch_size: int,
        magnitude: float,
    ) -> None:
        """`teacher` is `student` itself for an algorithm without a momentum encoder."""
        self.data, self.device, self.batch_size = data, data.encoder.device, batch_size
        self.student, self.teacher, self.optimizer = student, teacher, optimizer
        self.magnitude = magnitude
        self.process_group = ProcessGroup(self.device)
        self.micro_batch_size = compute_micro_batch_size(data.encoder)
        self.buffers: dict[str, Tensor] = {}
        """The algorithm's tensors, which checkpoints include."""
        self.history = History(data.initial_labels, epoch_count)
        self.epoch = 0

    def load_batches(
        self, batches: Sequence[Tensor], view_kinds: Sequence[str], epoch: int
    ) -> Iterator[Batch]:
        return load_batches(self.data, self.process_group, batches, view_kinds, epoch, self.magnitude)

    @torch.no_grad()
    def encode_view(self, network: Student, batch: Batch, view_index: int) -> Tensor:
        """Return one view's features (B, D) for the global batch, the same in every process."""
        features = torch.zeros(len(batch.image_indexes), network.head.shape[1], device=self.device)
        shard_features = features[batch.shard]
        for rows in self.split_micro_batches(batch):
            shard_features[rows] = network.encode_pixels(batch.views[rows, view_index])
        self.process_group.all_reduce_sum([features])
        return features

    def encode_plain_views(self, image_indexes: Tensor | None = None) -> Tensor:
        """Return the student's features (N, D) of `image_indexes`, by default of all images."""
        image_indexes = torch.arange(len(self.data.digests)) if image_indexes is None else image_indexes
        batches = self.load_batches(image_indexes.split(self.batch_size), ["plain"], self.epoch)
        return torch.cat([self.encode_view(self.student, batch, 0) for batch in batches])

    def iter_strong_features(self, view_count: int) -> Iterator[Tensor]:
        """Yield the teacher's features (B, D) of `view_count` strong views of every image, before epoch 1."""
        image_count = len(self.data.digests)
        batches = torch.arange(image_count).split(self.batch_size)
        is_visible = self.process_group.is_main_process
        with create_progress_bar("centroids", image_count, "images") if is_visible else nullcontext() as bar:
            for batch in self.load_batches(batches, ["strong"] * view_count, INITIAL_PASS_EPOCH):
                yield from (self.encode_view(self.teacher, batch, index) for index in range(view_count))
                if bar is not None:
                    bar.update(len(batch.image_indexes))

    def apply_corrections(self, image_indexes: Tensor | slice, labels: Labels) -> Labels:
        """Return `labels` with the user's corrections, which are always selected with confidence 1."""
        if self.data.is_corrected is None:
            return labels
        is_corrected = self.data.is_corrected[image_indexes].to(labels.classes.device)
        classes = torch.where(
            is_corrected, self.data.initial_labels[image_indexes].to(is_corrected.device), labels.classes
        )
        return Labels(classes, labels.confidence.masked_fill(is_corrected, 1), labels.selected | is_corrected)

    def split_micro_batches(self, batch: Batch) -> list[slice]:
        """Return slices of this process's shard, of at most `micro_batch_size` rows."""
        starts = range(0, len(batch.views), self.micro_batch_size)
        return [slice(start, min(start + self.micro_batch_size, len(batch.views))) for start in starts]
