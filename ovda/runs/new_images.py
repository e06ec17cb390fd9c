"""Labels the images that the current run has not indexed, with that run's classifier."""

from typing import Any

import polars as pl

from ovda.datasets.image_reader import ImageReader
from ovda.datasets.index import DigestCacheRecord, build_index_table, compute_digests
from ovda.errors import InputError
from ovda.io.hashing import compute_cache_key
from ovda.io.terminal import log_warning
from ovda.pipeline.resolution import ResolvedRun
from ovda.runs.cached_features import load_features
from ovda.runs.dataset_names import check_dataset_name
from ovda.runs.promotion import read_current_run
from ovda.runs.results import Results

SCHEMA = pl.Schema({"digest": pl.String, "label": pl.String, "confidence": pl.Float32})


class PredictionCacheRecord(DigestCacheRecord):
    classifier: str
    """The digest of the classifier file."""


def predict_new_images(run: ResolvedRun) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Return the labels of the new images and the flow's summary. Labels of earlier calls are reused."""
    store, dataset, method = run.store, run.dataset, run.config.options.method
    if (current_run := read_current_run(store, dataset.name, method)) is None:
        raise InputError(
            f"{dataset.name} has no current {method} classifier yet. Run its adapt deployment first."
        )
    check_dataset_name(store, dataset.name, dataset.source)
    results = Results(store, current_run)
    digests = compute_digests(store, dataset.source, dataset.all_files, ignore_cache=False)
    index = build_index_table(dataset.files, digests, dataset.source.read_errors)
    images = index.select("path", "digest").drop_nulls()
    images = images.join(results.index, on="digest", how="anti", maintain_order="left")

    cache_directory, classifier_digest = (
        f"new/{compute_cache_key(dataset.name, method)}",
        results.classifier_file.digest,
    )
    cache_record = store.read_record(f"{cache_directory}/record.json", PredictionCacheRecord)
    cached_labels = pl.DataFrame(schema=SCHEMA)
    if cache_record and cache_record.classifier == classifier_digest and store.is_intact(cache_record.file):
        cached_labels = store.read_table(cache_record.file).drop("path").unique("digest")
    uncached_digests = images.join(cached_labels, on="digest", how="anti")["digest"]
    new_labels, encoded_count = _predict_labels(run, results, index, uncached_digests)
    labels = pl.concat([cached_labels, new_labels], how="diagonal")  # a classifier may add outlier columns
    table = images.join(labels, on="digest", maintain_order="left").select(pl.exclude("digest"), "digest")
    file = store.put_table(cache_directory, "labels", table)
    store.write_record(
        f"{cache_directory}/record.json", PredictionCacheRecord(classifier=classifier_digest, file=file)
    )
    counts = {"labelled": len(table), "encoded": encoded_count, "skipped": len(images) - len(table)}
    return table, {"run": current_run.id, "predictions": store.get_file_url(file), **counts}


def _predict_labels(
    run: ResolvedRun, results: Results, index: pl.DataFrame, digests: pl.Series
) -> tuple[pl.DataFrame, int]:
    """Return the labels of the readable ones of `digests`, and the number of images that were encoded."""
    tables = [pl.DataFrame(schema=SCHEMA)]
    if digests.is_empty():
        return tables[0], 0
    from ovda.classifier.classifier import Classifier
    from ovda.encoders.hardware import select_device

    classifier = Classifier.from_bytes(run.store.read(results.classifier_file))
    images, hardware = ImageReader(run.dataset.source, lambda: index), run.config.options.encode.hardware
    cached = load_features(results, classifier, digests, images, hardware)
    for digest, reason in cached.skip_reasons.items():
        log_warning(f"Skipped {images.paths_by_digest[digest][0]}: {reason}.")
    for batch_digests, features in cached.iter_batches():
        labels = classifier.build_label_columns(features, 1, select_device(hardware.device))
        tables.append(pl.DataFrame([pl.Series("digest", batch_digests), *labels]))
    return pl.concat(tables, how="diagonal"), cached.encoded_count
