"""The classifier file format: header, checksum and model paths. This module does not import torch."""

import atexit
import hashlib
import json
import posixpath
import shutil
import tempfile
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from ovda.encoders.spec import ModelSpec
from ovda.errors import InputError
from ovda.io.filesystems import is_url, open_location
from ovda.store.records import FORMAT_VERSION

CLASSIFIER_FILE = "classifier.safetensors"
Adapter = Literal["residual", "cache", "conditional"]
Combine = Literal["mean", "weighted", "vote"]


class Header(BaseModel):
    format: int
    classes: list[str]
    model: ModelSpec
    logit_scale: float
    combine: Combine
    vision: ModelSpec | None = None
    adapter: Adapter | None = None
    outlier_words: list[str | None] | None = None


def read_header(data: bytes) -> Header:
    return Header.model_validate(_split_classifier(data)[1])


def add_digest(data: bytes) -> bytes:
    """Return the safetensors file `data` with the SHA-256 of its content in the metadata field `digest`."""
    entries, fields, tensor_data = _split_classifier(data)
    fields["digest"] = _compute_digest(entries, fields, tensor_data)
    entries["__metadata__"]["ovda"] = json.dumps(fields)
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)  # keeps the tensors aligned
    return b"".join([len(header).to_bytes(8, "little"), header, tensor_data])


def _split_classifier(data: bytes) -> tuple[dict[str, Any], dict[str, Any], memoryview]:
    """Return the safetensors header, its `ovda` metadata, and the tensor data."""
    # safetensors gives metadata for local files only. The format is a length, then that much JSON.
    header_end = 8 + int.from_bytes(data[:8], "little")
    entries = json.loads(data[8:header_end])
    fields = json.loads(entries["__metadata__"]["ovda"])
    if fields["format"] > FORMAT_VERSION:
        raise InputError("This classifier was written by a newer ovda. Upgrade ovda.")
    return entries, fields, memoryview(data)[header_end:]


def _compute_digest(entries: dict[str, Any], fields: dict[str, Any], tensor_data: memoryview) -> str:
    header = entries | {"__metadata__": fields | {"digest": None}}
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    digest.update(tensor_data)
    return digest.hexdigest()


def is_classifier_intact(data: bytes) -> bool:
    entries, fields, tensor_data = _split_classifier(data)
    if "digest" in fields:
        return fields["digest"] == _compute_digest(entries, fields, tensor_data)
    # Without a digest, only zeroed blocks are detectable: no valid class vector is all zeros.
    start, end = entries["class_features"]["data_offsets"]
    prompt_count, class_count, _ = entries["class_features"]["shape"]
    vectors = np.frombuffer(tensor_data[start:end], np.uint8).reshape(prompt_count, class_count, -1)
    return bool(vectors.any(axis=2).all())


def resolve_model_path(file: str, spec: ModelSpec) -> ModelSpec:
    """Return `spec` with a `./` name resolved beside `file`. A remote directory is downloaded first."""
    if not spec.name.startswith("./"):
        return spec
    fs, path = open_location(file)
    directory = posixpath.join(posixpath.dirname(path), posixpath.basename(spec.name))
    if not fs.isdir(directory):
        raise InputError(f"{file} needs the folder {spec.name} beside it. Copy the exported folder whole.")
    if is_url(file):
        local_directory = tempfile.mkdtemp(prefix="ovda-model-")
        atexit.register(shutil.rmtree, local_directory, ignore_errors=True)
        for remote_path in fs.find(directory, maxdepth=1):
            fs.get_file(remote_path, str(Path(local_directory, posixpath.basename(remote_path))))
        directory = local_directory
    return spec.model_copy(update={"name": directory})
