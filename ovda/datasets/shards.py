"""Extracts shards of images and labels: Hugging Face Parquet files and WebDataset tars.

A shard is extracted once, like an archive, and appears as a directory in the paths of its images.
"""

import json
import posixpath
import re
from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from ovda.datasets.archives import Extraction, Member, extract_cached, iter_tar_members

SUFFIXES = (".parquet", ".tar")
SHARD_MEMBER_PATH = re.compile(r"(.*?\.(?:parquet|tar))/(.+)")
LABELS_FILE = "labels.json"
CLASS_NAMES_FILE = "classnames.txt"  # as clip_benchmark writes it, beside the splits
PARQUET_BATCH_SIZE, MAX_LABEL_BYTES = 64, 1000


def extract_shard(location: str, is_image: Callable[[str], bool]) -> Extraction:
    iter_members = _iter_parquet_members if location.endswith(".parquet") else _iter_webdataset_members
    return extract_cached(
        location, iter_members, lambda path: path == LABELS_FILE or is_image(path), "shards"
    )


def read_shard_labels(directory: Path) -> dict[str, str]:
    """Return labels by sample key, which is a member's path without its extensions."""
    return json.loads((directory / LABELS_FILE).read_bytes())


def get_sample_key(path: str) -> str:
    directory, name = posixpath.split(path)
    return posixpath.join(directory, name.partition(".")[0])


def _iter_webdataset_members(stream: IO[bytes]) -> Iterator[Member]:
    labels = {}
    for member in iter_tar_members(stream):
        if member.name.endswith(".cls") and not isinstance(member.content, str | None):
            key = get_sample_key(posixpath.normpath(member.name))
            labels[key] = member.content.read(MAX_LABEL_BYTES).decode().strip()
        else:
            yield member
    yield _create_member(LABELS_FILE, json.dumps(labels).encode())


def _iter_parquet_members(stream: IO[bytes]) -> Iterator[Member]:
    """Yield the images of the first binary column, and then `LABELS_FILE`.

    Labels come from the column `label`, or else from the first `ClassLabel` feature.
    """
    file, labels = pq.ParquetFile(stream), {}
    schema = file.schema_arrow
    features = (
        json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    )
    class_label_columns = [
        name for name, feature in features.items() if isinstance(feature, dict) and "names" in feature
    ]
    label_column = "label" if "label" in schema.names else next(iter(class_label_columns), None)
    class_names = (
        dict(enumerate(features[label_column]["names"])) if label_column in class_label_columns else None
    )
    if image_column := next((field.name for field in schema if _is_binary_type(field.type)), None):
        batches = file.iter_batches(PARQUET_BATCH_SIZE, columns=[image_column, *filter(None, [label_column])])
        for row_index, row in enumerate(row for batch in batches for row in batch.to_pylist()):
            data, value = row[image_column], row.get(label_column)
            # The decoder detects the format from the content, so one extension suffices.
            yield _create_member(
                f"{row_index:06}.jpg", (data["bytes"] if isinstance(data, dict) else data) or b""
            )
            if (value := class_names.get(value) if class_names else value) not in (None, -1):
                labels[f"{row_index:06}"] = str(value)
    yield _create_member(LABELS_FILE, json.dumps(labels).encode())


def _is_binary_type(data_type: pa.DataType) -> bool:
    is_binary = pa.types.is_binary(data_type) or pa.types.is_large_binary(data_type)
    return is_binary or (pa.types.is_struct(data_type) and data_type.get_field_index("bytes") >= 0)


def _create_member(name: str, data: bytes) -> Member:
    return Member(name, len(data), BytesIO(data))
