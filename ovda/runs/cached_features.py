"""A classifier's input features, from the store's feature cache. Only missing images are encoded."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from ovda.datasets.image_reader import ImageReader
from ovda.encoders.settings import HardwareSettings
from ovda.io.hashing import compute_cache_key
from ovda.runs.results import Results
from ovda.stages import encode_images
from ovda.stages.context import StageContext
from ovda.store.features import Features, JointFeatures

if TYPE_CHECKING:
    from torch import Tensor

    from ovda.classifier.classifier import Classifier


class ClassifierFeatures(NamedTuple):
    features: JointFeatures
    digests: list[str]
    """Of the readable images, distinct and sorted."""
    encoded_count: int
    skip_reasons: dict[str, str]
    """By digest."""

    def iter_batches(self) -> Iterator[tuple[list[str], Tensor]]:
        import torch

        from ovda.classifier.scores import ROW_BATCH_SIZE

        for start in range(0, len(self.digests), ROW_BATCH_SIZE):
            digests = self.digests[start : start + ROW_BATCH_SIZE]
            yield digests, torch.from_numpy(self.features.read(digests))


def load_features(
    results: Results,
    classifier: Classifier,
    digests: pl.Series,
    images: ImageReader,
    hardware: HardwareSettings,
) -> ClassifierFeatures:
    """`classifier` is that of `results`. New features are cached for later runs."""
    store, digests = results.store, digests.unique().sort()
    directory = f"new/{compute_cache_key(results.run.dataset, results.run.method)}"
    context = StageContext(store, directory, {}, images, hardware, ignore_cache=False)
    tuned_classifier = results.classifier_file if classifier.encoder_weights else None
    all_features, encoded_count, skip_reasons = [], 0, dict[str, str]()
    for spec, weights_file in ((classifier.model, tuned_classifier), (classifier.vision, None)):
        if spec:
            result = encode_images.encode_missing(encode_images.Config(spec), digests, context, weights_file)
            table_file = result.files["table"]
            all_features.append(Features(store, table_file, result.parts, result.summary.dimensions))
            encoded_count = max(encoded_count, result.summary.encoded or 0)
            skip_reasons |= dict(store.read_table(table_file).select("digest", "skipped").drop_nulls().rows())
    features = JointFeatures(all_features[0], all_features[1] if classifier.vision else None)
    return ClassifierFeatures(features, features.filter_available(digests), encoded_count, skip_reasons)
