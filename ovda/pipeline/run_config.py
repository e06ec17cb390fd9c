"""Resolves how a run adapts: flags override the manifest, which overrides the defaults."""

from dataclasses import dataclass
from importlib.util import find_spec

from ovda.datasets.manifest import Manifest
from ovda.encoders.names import resolve_model_name
from ovda.errors import InputError, format_truncated_list
from ovda.labeling.labeler import LabelerInput
from ovda.methods import DEFAULT_METHOD, METHODS
from ovda.pipeline.options import Options, flatten_settings, resolve_options
from ovda.pipeline.request import Request
from ovda.prompts.templates import DEFAULT_TEMPLATE, expand_templates
from ovda.stages.names import StageName


@dataclass(frozen=True)
class RunConfig:
    options: Options
    seed: int
    templates: list[str]
    model: str
    teachers: list[str]
    vision_model: str | None
    until: StageName | None
    refresh: list[StageName]
    notices: list[str]

    @property
    def text_models(self) -> list[str]:
        return list(dict.fromkeys([self.model, *self.teachers]))

    @property
    def models(self) -> list[str]:
        return [*self.text_models, *filter(None, [self.vision_model])]


def resolve_run_config(request: Request, manifest: Manifest, base_directory: str) -> RunConfig:
    """Relative paths in `manifest` start at `base_directory`."""
    flag_settings = flatten_settings(request.settings or {})
    method = request.method or manifest.method or DEFAULT_METHOD
    options = resolve_options(method, flatten_settings(manifest.settings, base_directory) | flag_settings)
    if options.encode.ray and not find_spec("prefect_ray"):
        raise InputError("encode.ray needs the package prefect-ray. Install ovda with its extra [ray].")

    raw_templates = request.templates or manifest.templates or DEFAULT_TEMPLATE
    templates = expand_templates(
        [raw_templates] if isinstance(raw_templates, str) else raw_templates,
        "" if request.templates else base_directory,
    )
    if not options.prompts.domain and len(templates) == 1 and templates != [DEFAULT_TEMPLATE]:
        # The user's template is the best available description of the images.
        domain = templates[0].replace("{}", "...").rstrip(".")
        options = options._replace(prompts=options.prompts.model_copy(update={"domain": domain}))

    model = (
        resolve_model_name(request.model)
        if request.model
        else resolve_model_name(manifest.model or METHODS[method].default_model, base_directory)
    )
    requested_teachers = list(map(resolve_model_name, request.teachers or [])) or [
        resolve_model_name(name, base_directory) for name in manifest.teachers or []
    ]
    teachers = []
    if options.labeler and options.needs(LabelerInput.TEACHERS):
        teachers = options.labeler.select_teachers(
            model, requested_teachers if options.accepts_label_settings else []
        )
    overridden = {key: options.find_overriding_setting(key) for key in flag_settings}
    if request.teachers and not (teachers and options.accepts_label_settings):
        overridden["--teacher"] = options.find_overriding_setting("labels.teachers")
    return RunConfig(
        options=options,
        seed=next(seed for seed in (request.seed, manifest.seed, 0) if seed is not None),
        templates=templates,
        model=model,
        teachers=teachers,
        vision_model=options.encode.vision
        if options.uses_vision and options.encode.vision != "none"
        else None,
        until=request.until,
        refresh=[request.refresh] if isinstance(request.refresh, str) else request.refresh or [],
        notices=[
            f"No effect with {cause}: "
            f"{format_truncated_list(key for key in overridden if overridden[key] == cause)}."
            for cause in dict.fromkeys(filter(None, overridden.values()))
        ],
    )
