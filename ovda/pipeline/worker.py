"""What torchrun's processes other than the main one run."""

from ovda.learners.self_training.distributed import broadcast_artifacts
from ovda.pipeline.plan import build_plan
from ovda.pipeline.request import Request
from ovda.pipeline.resolution import resolve_run
from ovda.pipeline.step_runner import create_context
from ovda.stages import train


def run_worker(request: Request) -> None:
    """Wait until the main process reaches training, and join it. Only that process writes to the store."""
    while artifacts := broadcast_artifacts(None):
        run = resolve_run(request)
        [step] = [step for step in build_plan(run) if step.stage is train.STAGE]
        context = create_context(run, step, artifacts)
        step.config.train.fit(
            train.load_training_data(step.config, step.inputs, context, lambda name, filename, table: "")
        )
