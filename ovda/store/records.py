"""JSON records of completed work. Each is written after the files that it references."""

from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, Field, model_serializer

FORMAT_VERSION = 1


class Record(BaseModel):
    format: int = FORMAT_VERSION
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))


class FileRef(BaseModel, frozen=True):
    path: str
    """Relative to the store, so that a store can be moved."""
    size: int
    digest: str
    stamp: str
    """The file's fingerprint when it was written. While it is unchanged, the file is not hashed again."""


class VerifiedFile(Record):
    """A later fingerprint at which a file matched its digest, as after the store was copied."""

    digest: str
    stamp: str


class StageSummary(BaseModel, frozen=True, extra="allow"):
    """The statistics that a stage reports. Only the fields that it sets are stored."""

    notice: str | None = None
    """Shown on every run, cached ones too."""
    images: int = 0
    generated: int = 0
    encoded: int | None = None
    unreadable: int = 0
    dimensions: int = 0
    selected: int = 0
    doubtful: int | None = None
    trust: float | None = None
    metrics: dict[str, Any] | None = None

    @model_serializer
    def to_dict(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in self
            if name in self.model_fields_set and (name != "notice" or value)
        }


class Artifact(Record):
    """The outputs of one step of a run."""

    stage: str
    key: str
    settings: dict[str, Any]
    inputs: dict[str, str]
    files: dict[str, FileRef]
    """The first is the primary output, whose URL is shown to users."""
    parts: list[FileRef]
    """The feature parts that it references. Other artifacts may share them."""
    content: dict[str, str]
    """Digests of the outputs that later steps may depend on."""
    summary: StageSummary
    seconds: float
