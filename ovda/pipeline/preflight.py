"""The checks that need a model. They come after the cheap ones and before any stage."""

from dataclasses import replace

from ovda.encoders.backend import find_backend
from ovda.encoders.encoder import Encoder, load_encoder, load_pinned_encoder
from ovda.encoders.hardware import select_device
from ovda.learners.learner import LearnerInput
from ovda.pipeline.models import apply_encode_settings, pin_spec
from ovda.pipeline.plan import build_plan
from ovda.pipeline.resolution import ResolvedRun
from ovda.pipeline.step_runner import find_cached_artifacts
from ovda.prompts.templates import build_prompt_table, fill_templates
from ovda.stages import train


def prepare_models(run: ResolvedRun) -> ResolvedRun:
    """Download, pin and check each model that has work to do. Returns `run` with their specs."""
    settings, specs = run.config.options.encode, dict(run.specs)
    device, names = select_device(settings.device), _list_required_models(run)
    for name in names:  # a wrong name fails before any model takes seconds to load
        find_backend(name).locate_weights(name, specs[name].revision if name in specs else None)
    for name in names:
        if name not in specs:
            spec = load_encoder(name, device).build_spec()
            pin_spec(run.store, spec)
            specs[name] = apply_encode_settings(spec, settings)
        encoder = load_pinned_encoder(specs[name], device)
        if name in run.config.text_models:
            _check_prompts(run, encoder)
        if settings.precision == "int8":
            encoder.get_image_tower("int8")
    return replace(run, specs=specs)


def _list_required_models(run: ResolvedRun) -> list[str]:
    """The run's own model comes last, so that it is the one left in memory."""
    plan = build_plan(run)
    cached = find_cached_artifacts(run, plan)
    trained_model = run.config.model if run.config.options.needs(LearnerInput.ENCODER) else None
    required = {
        trained_model if step.stage is train.STAGE else step.model for step in plan if step.name not in cached
    }
    return [name for name in reversed(run.config.models) if name in required]


def _check_prompts(run: ResolvedRun, encoder: Encoder) -> None:
    classes, learner = run.dataset.classes, run.config.options.learner
    prompts = fill_templates(classes.names, classes.prompt_names, run.config.templates)
    encoder.text_tower.check_lengths(build_prompt_table(prompts)["prompt"].to_list())
    described = {name: prompts[name] + descriptions for name, descriptions in classes.descriptions.items()}
    encoder.text_tower.check_distinct(prompts | described | run.dataset.file_prompts, encoder.name)
    if learner and encoder.name == run.config.model:
        learner.check_model(encoder, classes.prompt_names)
