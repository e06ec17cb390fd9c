"""Runs one step: looks its key up in the store first, and writes its record last."""

import time

from ovda.datasets.image_reader import ImageReader
from ovda.pipeline.resolution import ResolvedRun
from ovda.pipeline.step import Step, StepRecord
from ovda.stages import index, train
from ovda.stages.context import ArtifactsByStep, ShardRunner, StageContext
from ovda.store.features import write_lease
from ovda.store.records import Artifact
from ovda.store.store import get_artifact_directory


def run_step(
    run: ResolvedRun, step: Step, artifacts: ArtifactsByStep, run_shard: ShardRunner | None = None
) -> StepRecord:
    """`artifacts` holds at least those of `step.upstream_names`, and of the index if that has run."""
    if artifact := find_cached_artifact(run, step, artifacts):
        write_lease(run.store, artifact.parts)
        return StepRecord(stage=step.stage.name, model=step.model, state="cached", artifact=artifact)
    if step.stage is train.STAGE and step.config.train.is_self_training:
        from ovda.learners.self_training.distributed import broadcast_artifacts

        broadcast_artifacts(dict(artifacts))  # torchrun's other processes wait for this in `run_worker`
    start_time = time.monotonic()
    result = step.stage.run(step.config, step.inputs, create_context(run, step, artifacts, run_shard))
    artifact = Artifact(
        stage=step.stage.name,
        key=step.compute_key(artifacts),
        settings=step.settings,
        inputs=step.get_input_digests(artifacts),
        files=result.files,
        parts=result.parts,
        content={output.name: digest for output, digest in result.digests.items()},
        summary=result.summary,
        seconds=time.monotonic() - start_time,
    )
    if result.is_cacheable:
        run.store.write_artifact(artifact)
    return StepRecord(stage=step.stage.name, model=step.model, state="ran", artifact=artifact)


def create_context(
    run: ResolvedRun, step: Step, artifacts: ArtifactsByStep, run_shard: ShardRunner | None = None
) -> StageContext:
    return StageContext(
        store=run.store,
        directory=get_artifact_directory(step.stage.name, step.compute_key(artifacts)),
        upstream={name: artifacts[name] for name in step.upstream_names},
        images=ImageReader(
            run.dataset.source, lambda: index.TABLE.read(run.store, artifacts[index.STAGE.name])
        ),
        hardware=run.config.options.encode.hardware,
        ignore_cache=step.stage.name in run.config.refresh,
        run_shard=run_shard,
    )


def find_cached_artifact(run: ResolvedRun, step: Step, artifacts: ArtifactsByStep) -> Artifact | None:
    if step.stage.name in run.config.refresh or any(name not in artifacts for name in step.upstream_names):
        return None
    return run.store.find_intact_artifact(step.stage.name, step.compute_key(artifacts))


def find_cached_artifacts(run: ResolvedRun, plan: list[Step]) -> dict[str, Artifact]:
    """Return, by step name, the artifacts that executing `plan` would reuse. Computes nothing."""
    artifacts: dict[str, Artifact] = {}
    for step in plan:
        if artifact := find_cached_artifact(run, step, artifacts):
            artifacts[step.name] = artifact
    return artifacts
