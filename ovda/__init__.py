"""Labels and an adapted CLIP classifier from unlabelled images and a list of class names."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ovda.api.labeling import label_images
    from ovda.api.tables import read_table
    from ovda.classifier.classifier import Classifier

__all__ = ["label_images", "load", "read_table"]

# Libraries read these as they are imported. A value already in the environment wins.
_ENVIRONMENT = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DISABLE_SAFETENSORS_CONVERSION": "1",  # transformers would ask the hub to convert an old checkpoint
    "THP_MEM_ALLOC_ENABLE": "1",  # huge pages for torch: page faults take a quarter of a ViT's training step
    "RAY_USAGE_STATS_ENABLED": "0",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",  # a custom profile would turn the embedded server off
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",  # a busy laptop can miss Prefect's 20
}
for _name, _value in _ENVIRONMENT.items():
    os.environ.setdefault(_name, _value)


def load(location: str | os.PathLike[str]) -> Classifier:
    """Return a saved classifier.

    Args:
        location: An exported directory, a classifier file, or a store. Of a store, it takes the current run,
            or else the latest one.
    """
    from ovda.runs.classifier_lookup import load_classifier

    return load_classifier(os.fspath(location))


def __getattr__(name: str) -> Any:
    """Import the public names on first use, so that `import ovda` and `ovda --help` stay fast."""
    if name in ("flows", "errors"):
        return import_module(f"ovda.{name}")
    if module := {"label_images": "labeling", "read_table": "tables"}.get(name):
        return getattr(import_module(f"ovda.api.{module}"), name)
    if name == "__version__":
        return import_module("importlib.metadata").version("ovda")
    raise AttributeError(f"module 'ovda' has no attribute {name!r}")
