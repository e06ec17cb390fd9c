"""The `prompts` section of the settings."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, NonNegativeInt, PositiveFloat

from ovda.config import BaseConfig
from ovda.encoders.names import is_local_model
from ovda.errors import InputError
from ovda.io.credentials import has_credentials

SOURCES = ("templates", "llm")
FILE_SUFFIXES = (".csv", ".parquet", ".json")
Fusion = Literal["uniform", "two-step", "weighted", "vote"]
FUSIONS: tuple[Fusion, ...] = get_args(Fusion)


class PromptSettings(BaseConfig):
    source: str = "templates"
    """`templates`, `llm` for a language model's descriptions too, or a file of prompts."""
    fusion: Fusion = "uniform"
    """How the prompts of a class combine into one score."""
    count: Annotated[int, Field(ge=1, le=1000)] = 8
    """The number of descriptions requested for each class."""
    domain: str = ""
    """What the images show, as told to the language model: "photos of office equipment"."""
    context_classes: NonNegativeInt = 8
    """Without a domain, the number of other class names that each question lists to settle a name's sense."""
    llm: str = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
    """A hub name, an absolute directory path, or the model's name at the endpoint."""
    endpoint: str | None = None
    """The base URL of an OpenAI-compatible API, to use in place of a local model."""
    timeout: PositiveFloat = Field(default=60, exclude=True)
    """The seconds to wait for each request to the endpoint."""
    retries: NonNegativeInt = Field(default=5, exclude=True)
    """How often a failed request to the endpoint is repeated."""

    @property
    def file(self) -> str | None:
        return None if self.source in SOURCES else self.source

    def validate_llm(self) -> None:
        if self.endpoint is None:
            if is_local_model(self.llm) and not Path(self.llm, "config.json").is_file():
                raise InputError(
                    f"The language model directory {self.llm} has no config.json. Check prompts.llm."
                )
        elif has_credentials(self.endpoint) or not re.fullmatch(
            r"https?://[^/@?#\s]+(/[^@?#\s]*)?", self.endpoint
        ):  # the message omits the URL, which may contain a key
            raise InputError(
                "prompts.endpoint must be a plain URL, such as http://localhost:8000/v1. "
                "A key goes in the environment variable OVDA_LLM_API_KEY."
            )
        elif "llm" not in self.model_fields_set:
            raise InputError("prompts.endpoint needs prompts.llm, the name of the model at that endpoint.")

    def uses_setting(self, name: str) -> bool:
        if name in ("source", "fusion"):
            return True
        return self.source == "llm" and (bool(self.endpoint) or name not in ("timeout", "retries"))

    def get_llm_identity(self) -> dict[str, Any]:
        """Return the model's part of a cache key. A local model's part changes with its files."""
        files = sorted(Path(self.llm).glob("*.*")) if is_local_model(self.llm) and not self.endpoint else []
        fingerprints = [(file.name, file.stat().st_ctime_ns) for file in files]
        return {"llm": self.llm, "endpoint": self.endpoint, "llm files": str(fingerprints)}
