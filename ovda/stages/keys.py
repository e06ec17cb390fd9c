"""Derives a step's cache key from all of its config and inputs, so that none can be left out."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import polars as pl
from pydantic_core import to_jsonable_python

from ovda.config import BaseConfig
from ovda.encoders.spec import ModelSpec
from ovda.io.hashing import compute_cache_key, hash_table
from ovda.stages.outputs import Input

MAX_LITERAL_LENGTH = 200


def describe_config(config: Any) -> dict[str, Any]:
    """Return the fields of the dataclass `config` as flat JSON values. A large value becomes its digest."""
    settings: dict[str, Any] = {}
    for field in fields(config):
        name, value = field.name.replace("_", " "), getattr(config, field.name)
        match value:
            case None:
                pass
            case BaseConfig():
                # Not the module or the source text: moving or rewording a class must not retrain.
                settings[name] = f"{type(value).__name__} version {getattr(value, 'VERSION', 1)}"
                settings |= {f"{name}.{key}": item for key, item in value.model_dump(mode="json").items()}
            case ModelSpec():
                settings[name] = compute_cache_key(value.encoder_key, value.name, value.revision)
                settings[f"{name} precision"] = value.precision
            case pl.DataFrame():
                settings[name] = hash_table(value)
            case _:
                settings[name] = _describe_value(value)
    return settings


def iter_inputs(inputs: Any) -> Iterator[tuple[str, Input[object]]]:
    """Yield the role and reference of each input in the dataclass `inputs`, whose fields may be dicts."""
    for field in fields(inputs):
        role, value = field.name.replace("_", " "), getattr(inputs, field.name)
        if isinstance(value, dict):
            yield from ((f"{role} {key}", reference) for key, reference in value.items())
        elif value is not None:
            yield role, value


def _describe_value(value: object) -> object:
    if isinstance(value, dict) or len(str(value)) > MAX_LITERAL_LENGTH:
        return compute_cache_key(value)
    return to_jsonable_python(value)
