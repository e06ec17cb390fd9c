"""Pins each model name, per store, to its weights and its precision."""

from pathlib import Path

from ovda.encoders.names import is_local_model
from ovda.encoders.settings import EncodeSettings
from ovda.encoders.spec import ModelSpec
from ovda.io.hashing import compute_cache_key
from ovda.store.records import Record
from ovda.store.store import Store


class _Pin(Record):
    card: ModelSpec


def read_pinned_spec(store: Store, name: str) -> ModelSpec | None:
    pin = store.read_record(_get_pin_path(name), _Pin)
    return pin.card if pin else None


def pin_spec(store: Store, spec: ModelSpec) -> None:
    store.write_record(_get_pin_path(spec.name), _Pin(card=spec))


def apply_encode_settings(spec: ModelSpec, settings: EncodeSettings) -> ModelSpec:
    """Return `spec` with the precision and preprocessing that `settings` request."""
    preprocessing = spec.preprocessing.with_whole_frame() if settings.frame == "whole" else spec.preprocessing
    return spec.model_copy(
        update={
            "precision": spec.precision if settings.precision == "auto" else settings.precision,
            "preprocessing": preprocessing.model_copy(update={"bands": settings.bands}),
        }
    )


def _get_pin_path(name: str) -> str:
    """A local model gets a new path, and so a new pin, when one of its files changes."""
    files = sorted(file for file in Path(name).glob("*.*") if file.is_file()) if is_local_model(name) else []
    return f"models/{compute_cache_key(name, [(file.name, file.stat().st_ctime_ns) for file in files])}.json"
