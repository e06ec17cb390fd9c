"""A self-contained classifier: class names, model identity, preprocessing and weights in one file."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import batched
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl
import safetensors.torch
import torch
from torch import Tensor

from ovda.classifier.adapters import LOGIT_FUNCTIONS, compute_conditional_cosines
from ovda.classifier.columns import build_probability_columns, build_rank_columns
from ovda.classifier.inputs import ImageLike, create_plain_views, get_image_path, iter_images
from ovda.classifier.outliers import OutlierModel
from ovda.classifier.scores import Ranking, Scorer, get_class_weights, rank_classes
from ovda.classifier.serialization import (
    Adapter,
    Header,
    add_digest,
    read_header,
)
from ovda.encoders.encoder import load_pinned_encoder
from ovda.encoders.hardware import select_device
from ovda.encoders.settings import EncodeSettings
from ovda.encoders.spec import ModelSpec, Precision
from ovda.encoders.stream import encode_stream
from ovda.errors import InputError
from ovda.images.decode import ImageDecodeError
from ovda.images.decode_warnings import format_decode_warnings
from ovda.images.transforms import DecodedViews, Pixels
from ovda.io.parallel import map_ordered
from ovda.io.terminal import log_warning
from ovda.store.records import FORMAT_VERSION

if TYPE_CHECKING:
    from ovda.encoders.image import ImageTower

OnUnreadable = Callable[[ImageLike, ImageDecodeError], None]
IMAGE_BATCH_SIZE = 256
EMPTY_TABLE_SCHEMA = pl.Schema({"path": pl.String, "label": pl.String, "confidence": pl.Float32})
ENCODER_PREFIX = "visual."  # as in open_clip's own weights


class Prediction(NamedTuple):
    label: str
    confidence: float


def _raise_unreadable(image: ImageLike, error: ImageDecodeError) -> None:
    raise InputError(f"Cannot read {'an image' if isinstance(image, bytes) else image}: {error}.") from error


@dataclass(frozen=True)
class Classifier:
    classes: list[str]
    model: ModelSpec
    scorer: Scorer
    parameters: dict[str, Tensor] = field(default_factory=dict)
    """The trained tensors, such as soft prompts. Prediction uses them only for an `encoder` or `adapter`."""
    vision: ModelSpec | None = None
    """A vision-only model, whose features are concatenated after those of `model`."""
    adapter: Adapter | None = None
    outliers: OutlierModel | None = None

    def build_scorer(self, device: torch.device) -> Scorer:
        """Return `scorer` with any adapter, which runs on `device`. Its inputs and outputs are on the CPU."""
        if self.adapter is None:
            return self.scorer
        if self.adapter != "conditional":
            class_weights = get_class_weights(self.scorer)
            return self.scorer._replace(
                logit_function=partial(
                    LOGIT_FUNCTIONS[self.adapter], class_weights=class_weights, parameters=self.parameters
                )
            )
        parameters = {name: tensor.to(device) for name, tensor in self.parameters.items()}
        text_tower = load_pinned_encoder(self.model, device).text_tower
        text_chunks = text_tower.split_chunks(self.parameters["tokens"])

        def compute_logits(features: Tensor) -> Tensor:
            cosines = compute_conditional_cosines(features.to(device), text_chunks, parameters)
            return self.scorer.logit_scale * cosines.cpu()

        return self.scorer._replace(logit_function=compute_logits)

    @cached_property
    def encoder_weights(self) -> dict[str, Tensor]:
        """The weights of a fine-tuned image encoder. Empty if the pretrained weights are used."""
        names = (name for name in self.parameters if name.startswith(ENCODER_PREFIX))
        return {name.removeprefix(ENCODER_PREFIX): self.parameters[name] for name in names}

    def get_image_tower(self, device: torch.device, precision: Precision) -> ImageTower:
        if (device, precision) not in self._towers:
            model = load_pinned_encoder(self.model, device)
            self._towers[device, precision] = (
                model.build_tuned_tower(self.encoder_weights, precision)
                if self.encoder_weights
                else model.get_image_tower(precision)
            )
        return self._towers[device, precision]

    @cached_property
    def _towers(self) -> dict[tuple[torch.device, Precision], ImageTower]:
        return {}

    def rank_features(self, features: Tensor, top_k: int, device: torch.device) -> Ranking:
        """Return the `top_k` classes for each row of `features` (N, D). All predictions use this method."""
        if device not in self._scorers:
            self._scorers[device] = self.build_scorer(device)
        return rank_classes([features], [self._scorers[device]], top_k)

    @cached_property
    def _scorers(self) -> dict[torch.device, Scorer]:
        return {}

    def get_class_names(self, class_indexes: Tensor) -> pl.Series:
        return pl.Series(self.classes).gather(class_indexes.numpy())

    def build_label_columns(self, features: Tensor, top_k: int, device: torch.device) -> list[pl.Series]:
        columns = build_rank_columns(self.rank_features(features, top_k, device), self.classes)
        return [*columns, *(self.outliers.build_columns(features) if self.outliers else [])]

    def build_optional_columns(
        self, features: Tensor, include_probabilities: bool, include_embeddings: bool, device: torch.device
    ) -> list[pl.Series]:
        columns = []
        if include_probabilities:
            full_ranking = self.rank_features(features, len(self.classes), device)
            columns += build_probability_columns(full_ranking, self.classes)
        if include_embeddings:  # without the features of any vision-only model
            columns.append(pl.Series("embedding", features[:, : self.model.config["embed_dim"]].numpy()))
        return columns

    def to_bytes(self) -> bytes:
        header = Header(
            format=FORMAT_VERSION,
            classes=self.classes,
            model=self.model,
            logit_scale=self.scorer.logit_scale,
            combine=self.scorer.combine,
            vision=self.vision,
            adapter=self.adapter,
            outlier_words=self.outliers.words if self.outliers else None,
        )
        tensors = self.parameters | {"class_features": self.scorer.class_features.contiguous()}
        tensors |= self.outliers.get_tensors() if self.outliers else {}
        return add_digest(safetensors.torch.save(tensors, {"ovda": header.model_dump_json()}))

    @classmethod
    def from_bytes(cls, data: bytes) -> Classifier:
        tensors = safetensors.torch.load(data)
        header = read_header(data)
        scorer = Scorer(tensors.pop("class_features"), header.logit_scale, header.combine)
        outliers = OutlierModel.pop_tensors(tensors, header.outlier_words) if header.outlier_words else None
        return cls(header.classes, header.model, scorer, tensors, header.vision, header.adapter, outliers)

    def predict(self, images: ImageLike | Iterable[ImageLike], device: str = "auto") -> list[Prediction]:
        """Return a `Prediction` for each image, in order. An unreadable image raises `InputError`.

        Args:
            images: One image or many. An image is a path, an fsspec URL, a file's bytes, a PIL image, or a
                uint8 array or tensor of shape (height, width) or (height, width, channels) in RGB order. An
                array with four dimensions is a batch. A directory or archive stands for its images, sorted
                by path.
            device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        """
        return [predictions[0] for _, predictions in self.stream(images, device=device)]

    def predict_table(self, images: ImageLike | Iterable[ImageLike], **options: Any) -> pl.DataFrame:
        """Return the table that `ovda predict` prints. For an image in memory, `path` is null.

        Args:
            images: As for `predict`.
            options: The other parameters of `stream_tables`.
        """
        tables = list(self.stream_tables(images, **options))
        return pl.concat(tables) if tables else pl.DataFrame(schema=EMPTY_TABLE_SCHEMA)

    def stream(
        self,
        images: ImageLike | Iterable[ImageLike],
        top_k: int = 1,
        on_decode_error: OnUnreadable | None = None,
        device: str = "auto",
    ) -> Iterator[tuple[ImageLike, list[Prediction]]]:
        """Yield each image with a list of its best predictions, holding only one batch in memory.

        Args:
            images: As for `predict`. For a directory, it yields each image's absolute path.
            top_k: The number of predictions for each image.
            on_decode_error: Gets each unreadable image and its error, in place of an `InputError`.
            device: As for `predict`.
        """
        torch_device = select_device(device)
        for batch, features in self._encode_batches(images, on_decode_error, torch_device):
            ranking = self.rank_features(features, top_k, torch_device)
            rows = zip(batch, ranking.classes.tolist(), ranking.probabilities.tolist(), strict=True)
            for image, class_indexes, confidences in rows:
                labels = [self.classes[index] for index in class_indexes]
                yield image, list(map(Prediction, labels, confidences, strict=True))

    def stream_tables(
        self,
        images: ImageLike | Iterable[ImageLike],
        *,
        top_k: int = 1,
        probabilities: bool = False,
        embeddings: bool = False,
        on_decode_error: OnUnreadable | None = None,
        device: str = "auto",
    ) -> Iterator[pl.DataFrame]:
        """Yield the rows of `predict_table`, one batch at a time.

        Args:
            images: As for `predict`.
            top_k: Above 1, adds the columns `label_2`, `confidence_2` and so on.
            probabilities: Adds a column `probability_CLASS` for each class.
            embeddings: Adds the column `embedding`.
            on_decode_error: As for `stream`.
            device: As for `predict`.
        """
        torch_device = select_device(device)
        for batch, features in self._encode_batches(images, on_decode_error, torch_device):
            columns = [pl.Series("path", list(map(get_image_path, batch)), pl.String)]
            columns += self.build_label_columns(features, top_k, torch_device)
            columns += self.build_optional_columns(features, probabilities, embeddings, torch_device)
            yield pl.DataFrame(columns)

    def _encode_batches(
        self,
        images: ImageLike | Iterable[ImageLike],
        on_decode_error: OnUnreadable | None,
        torch_device: torch.device,
    ) -> Iterator[tuple[list[ImageLike], Tensor]]:
        """Yield batches of the readable images with their features (N, D)."""
        precision = load_pinned_encoder(self.model, torch_device).select_precision(self.model.precision)
        towers = [self.get_image_tower(torch_device, precision)]
        if self.vision:
            vision = load_pinned_encoder(self.vision, torch_device)
            towers.append(vision.get_image_tower(vision.select_precision(self.vision.precision)))

        def load_views(image: ImageLike) -> tuple[ImageLike, list[DecodedViews] | ImageDecodeError]:
            try:
                return image, create_plain_views(
                    image, [spec.preprocessing for spec in (self.model, self.vision) if spec]
                )
            except ImageDecodeError as error:
                return image, error

        warnings: list[tuple[str, str]] = []

        def iter_readable_images() -> Iterator[tuple[ImageLike, list[Pixels]]]:
            for image, views in map_ordered(load_views, iter_images(images), EncodeSettings().worker_count):
                if isinstance(views, list):
                    if views[0].warning:
                        warnings.append((get_image_path(image) or "in memory", views[0].warning))
                    yield image, [decoded.pixels[0] for decoded in views]
                else:
                    (on_decode_error or _raise_unreadable)(image, views)

        for batch in batched(iter_readable_images(), IMAGE_BATCH_SIZE):
            features = [
                _encode_views(tower, [views[tower_index] for _, views in batch])
                for tower_index, tower in enumerate(towers)
            ]
            yield [image for image, _ in batch], torch.cat(features, 1)
        if warnings:
            log_warning(format_decode_warnings(warnings))


def _encode_views(tower: ImageTower, views: list[Pixels]) -> Tensor:
    return torch.cat([features for _, features in encode_stream(tower, enumerate(views))])
