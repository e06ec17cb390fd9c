"""What a stage is: a function of a typed config and typed inputs, with a version."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ovda.stages.context import StageContext
from ovda.stages.names import StageName
from ovda.stages.outputs import Output
from ovda.store.records import FileRef, StageSummary


@dataclass(frozen=True)
class NoInputs:
    pass


@dataclass(frozen=True)
class StageResult:
    files: dict[str, FileRef]
    """The first is the one that users are pointed to."""
    digests: dict[Output[object], str]
    summary: StageSummary = field(default_factory=StageSummary)
    parts: list[FileRef] = field(default_factory=list)
    is_cacheable: bool = True
    """False if a transient condition shaped the result, so that the next run must recompute it."""


@dataclass(frozen=True)
class Stage[Config, Inputs]:
    name: StageName
    version: int
    """Part of every key. Raise it when the same config and inputs would give another result."""
    run: Callable[[Config, Inputs, StageContext], StageResult]
