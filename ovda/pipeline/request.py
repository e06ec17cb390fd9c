"""The unresolved options of a run, shared by the command and the flow."""

import os
from typing import Any

from pydantic import PositiveInt

from ovda.config import BaseConfig
from ovda.errors import InputError
from ovda.io.filesystems import check_bucket, resolve_location
from ovda.stages.names import StageName
from ovda.store.store import Store


class Request(BaseConfig):
    """A field that is None takes the manifest's value, or else the default."""

    source: str
    classes: str | list[str] | None = None
    templates: list[str] | None = None
    method: str | None = None
    model: str | None = None
    teachers: list[str] | None = None
    settings: dict[str, Any] | None = None
    corrections: str | None = None
    truth: str | None = None
    background: str | None = None
    seed: int | None = None
    sample: PositiveInt | None = None
    root: str | None = None
    store: str | None = None
    out: str | None = None
    until: StageName | None = None
    refresh: StageName | list[StageName] | None = None
    probabilities: bool = False
    embeddings: bool = False

    @property
    def overrides_nothing(self) -> bool:
        """Whether the result is the one that a manifest describes, for its own method or another."""
        overrides = self.model_dump(
            exclude={"source", "method", "settings", "truth", "root", "store", "out", "refresh"}
            | {"probabilities", "embeddings"}
        )
        if overrides.pop("until") not in (None, "evaluate"):
            return False
        return all(value in (None, []) for value in overrides.values())


def get_store_location(raw_location: str | None) -> str:
    return raw_location or os.environ.get("OVDA_STORE") or ".ovda"


def open_store(location: str | None) -> Store:
    location = resolve_location(get_store_location(location))
    check_bucket(location)
    store = Store(location)
    if store.fs.isfile(store.root):
        raise InputError(f"The store {location} is a file. Give --store a directory.")
    return store
