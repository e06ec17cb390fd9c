"""The table that `--out` writes: the final labels, and on request all probabilities and the embeddings."""

import polars as pl

from ovda.datasets.image_reader import ImageReader
from ovda.datasets.source import Source
from ovda.encoders.settings import HardwareSettings
from ovda.runs.cached_features import load_features
from ovda.runs.results import Results


def read_output_table(
    results: Results, include_probabilities: bool, include_embeddings: bool
) -> pl.DataFrame:
    table = results.read_table("predict")
    if not (include_probabilities or include_embeddings):
        return table
    from ovda.classifier.classifier import Classifier
    from ovda.encoders.hardware import select_device

    classifier = Classifier.from_bytes(results.store.read(results.classifier_file))
    images = ImageReader(Source(results.run.source), lambda: results.index)
    cached = load_features(results, classifier, table["digest"], images, HardwareSettings())
    device, batches = select_device("auto"), []
    for digests, features in cached.iter_batches():
        columns = classifier.build_optional_columns(
            features, include_probabilities, include_embeddings, device
        )
        batches.append(pl.DataFrame([pl.Series("digest", digests), *columns]))
    return table.join(pl.concat(batches), on="digest", how="left", maintain_order="left")
