"""The Prefect flows. Each is imported on first use, as `adapt` brings in torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ovda.flows.adaptation import adapt
    from ovda.flows.comparison import compare
    from ovda.flows.prediction import predict

__all__ = ["adapt", "compare", "predict"]


def __getattr__(name: str) -> Any:
    if module := {"adapt": "adaptation", "compare": "comparison", "predict": "prediction"}.get(name):
        return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
