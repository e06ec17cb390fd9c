"""A step is a stage with its config and inputs, which together determine its cache key."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel

from ovda.io.hashing import compute_cache_key
from ovda.stages.context import ArtifactsByStep
from ovda.stages.keys import describe_config, iter_inputs
from ovda.stages.names import StageName
from ovda.stages.outputs import Input, Output
from ovda.stages.stage import Stage
from ovda.store.records import Artifact


@dataclass(frozen=True)
class Step[Config = Any, Inputs = Any]:
    stage: Stage[Config, Inputs]
    config: Config
    inputs: Inputs
    model: str | None = None
    """Distinguishes the steps of a stage that runs once for each model."""

    @property
    def name(self) -> str:
        return format_step_name(self.stage.name, self.model)

    @cached_property
    def settings(self) -> dict[str, Any]:
        return describe_config(self.config)

    @property
    def upstream_names(self) -> list[str]:
        return list(dict.fromkeys(reference.step_name for _, reference in iter_inputs(self.inputs)))

    def __getitem__[T](self, output: Output[T]) -> Input[T]:
        return Input(self.name, output)

    def get_input_digests(self, upstream: ArtifactsByStep) -> dict[str, str]:
        return {
            role: upstream[reference.step_name].content[reference.output.name]
            for role, reference in iter_inputs(self.inputs)
        }

    def compute_key(self, upstream: ArtifactsByStep) -> str:
        return compute_cache_key(
            self.stage.name, self.stage.version, self.settings, self.get_input_digests(upstream)
        )


class StepRecord(BaseModel):
    stage: StageName
    model: str | None
    state: Literal["ran", "cached"]
    artifact: Artifact

    @property
    def seconds(self) -> float:
        return self.artifact.seconds if self.state == "ran" else 0.0


def format_step_name(stage: StageName, model: str | None = None) -> str:
    return f"{stage} {model}" if model else stage
