"""Parses the settings of a manifest and of `--set` into one typed config for each section."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from ovda.config import BaseConfig, parse_config
from ovda.encoders.names import resolve_vision_name
from ovda.encoders.settings import EncodeSettings, HardwareSettings
from ovda.errors import InputError, format_suggestion
from ovda.io.filesystems import resolve_location
from ovda.io.tables import SUFFIXES
from ovda.labeling.labeler import LabelerInput, PseudoLabeler
from ovda.learners.learner import Learner, LearnerInput
from ovda.methods import LABELERS, METHODS, load_labeler_class
from ovda.prompts.settings import FILE_SUFFIXES, SOURCES, PromptSettings

HARDWARE_SETTINGS = {f"encode.{name}" for name in HardwareSettings.model_fields}


class Options(NamedTuple):
    method: str
    encode: EncodeSettings
    prompts: PromptSettings
    learner: Learner | None = None
    labeler: PseudoLabeler | None = None
    label_source: str = ""
    """The value of `labels.source`. A method without a learner has none, and no labeler."""

    @property
    def accepts_label_settings(self) -> bool:
        return self.learner is not None and not self.learner.is_self_training

    @property
    def is_supervised(self) -> bool:
        return self.needs(LabelerInput.TRUE_LABELS)

    @property
    def uses_vision(self) -> bool:
        return self.needs(LabelerInput.VISION_FEATURES) or self.needs(LearnerInput.VISION_FEATURES)

    def needs(self, kind: LabelerInput | LearnerInput) -> bool:
        return any(kind in component.inputs for component in (self.labeler, self.learner) if component)

    def find_overriding_setting(self, key: str) -> str:
        """Return the choice that leaves the setting `key` without effect, or "" if it has one."""
        section, _, name = key.partition(".")
        if section == "prompts" and not self.prompts.uses_setting(name):
            return (
                "a local model" if self.prompts.source == "llm" else f"prompts.source={self.prompts.source}"
            )
        if section == "labels" and self.accepts_label_settings:
            return (
                ""
                if name == "source" or _has_field(self.labeler, name)
                else f"labels.source={self.label_source}"
            )
        if section == "labels" or (section == "train" and not _has_field(self.learner, name)):
            return f"--method {self.method}"
        return f"--method {self.method}" if key == "encode.vision" and not self.uses_vision else ""


def list_setting_keys() -> list[str]:
    sections: list[tuple[str, type[BaseConfig]]] = [
        ("encode", EncodeSettings),
        ("prompts", PromptSettings),
        *(("labels", load_labeler_class(name)) for name in LABELERS),
        *(("train", spec.learner_class) for spec in METHODS.values() if spec.learner_class),
    ]
    return [
        "labels.source",
        *(f"{section}.{name}" for section, config in sections for name in config.model_fields),
    ]


def flatten_settings(settings: Mapping[str, Any], base_directory: str = "") -> dict[str, Any]:
    """Return nested or dotted `settings` by `section.key`. Relative paths start at `base_directory`."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= (
            {f"{name}.{key}": item for key, item in value.items()}
            if isinstance(value, dict)
            else {name: value}
        )
    known_keys = list_setting_keys() if flat else []
    for key in flat:
        if key not in known_keys:
            raise InputError(f"Unknown setting {key!r}. {format_suggestion(key, known_keys)}")
    # These take one of some words, or else a file with one of some suffixes.
    for key, words, suffixes in (
        ("labels.source", tuple(LABELERS), SUFFIXES),
        ("prompts.source", SOURCES, FILE_SUFFIXES),
    ):
        if (source := str(flat.get(key, words[0]))) not in words:
            if not source.lower().endswith(suffixes):
                raise InputError(
                    f"{key} cannot be {source!r}. Give {', '.join(words)}, or a {' or '.join(suffixes)} file."
                )
            flat[key] = resolve_location(source, base_directory)
    if "encode.vision" in flat:
        flat["encode.vision"] = resolve_vision_name(str(flat["encode.vision"]), base_directory)
    if (llm := flat.get("prompts.llm")) and os.path.isfile(
        os.path.join(resolve_location(str(llm), base_directory), "config.json")
    ):
        flat["prompts.llm"] = resolve_location(str(llm), base_directory)
    return flat


def resolve_options(method: str, settings: Mapping[str, Any]) -> Options:
    """Return the configs of `method` under the flat `settings`, which may hold those of other methods too."""
    if method not in METHODS:
        raise InputError(f"Unknown method {method!r}. {format_suggestion(method, METHODS)}")
    spec = METHODS[method]
    learner = _parse_section(spec.learner_class, "train", settings) if spec.learner_class else None
    prompts = _parse_section(
        PromptSettings, "prompts", settings, learner.get_prompt_defaults() if learner else {}
    )
    prompts.validate_llm()
    options = Options(method, _parse_section(EncodeSettings, "encode", settings), prompts, learner)
    if learner is None:
        return options
    if prompts.fusion not in learner.fusions:
        raise InputError(
            f"{method} needs one text feature a class, which prompts.fusion={prompts.fusion} does not give. "
            f"Choose {' or '.join(learner.fusions)}."
        )
    label_settings = settings if options.accepts_label_settings else {}
    source = str(label_settings.get("labels.source", spec.label_source))
    defaults = spec.label_defaults if source == spec.label_source else {}
    labeler = _parse_section(load_labeler_class(source), "labels", label_settings, defaults)
    return options._replace(labeler=labeler, label_source=source)


def _parse_section[C: BaseConfig](
    config_class: type[C], section: str, settings: Mapping[str, Any], defaults: Mapping[str, object] = {}
) -> C:
    values = {
        name: settings[key] for name in config_class.model_fields if (key := f"{section}.{name}") in settings
    }
    return parse_config(config_class, {**defaults, **values}, f"{section}.")


def _has_field(config: BaseConfig | None, name: str) -> bool:
    return config is not None and name in type(config).model_fields
