"""Makes the paths among a job's options absolute, so that they hold in any working directory."""

from collections.abc import Mapping
from typing import Any

from ovda.datasets.class_lists import find_class_file, parse_class_names
from ovda.encoders.names import resolve_model_name
from ovda.io.filesystems import resolve_location
from ovda.pipeline.options import flatten_settings
from ovda.prompts.templates import OPEN_CLIP_LIST


def resolve_option_paths(options: Mapping[str, Any], base_directory: str = "") -> dict[str, Any]:
    """Return the non-empty `options` of a request or a manifest. Relative paths start at `base_directory`."""
    resolved = {key: value for key, value in options.items() if value not in (None, "", [], {})}
    for key in resolved.keys() & {"corrections", "truth", "root", "out"}:
        resolved[key] = resolve_location(resolved[key], base_directory)
    if isinstance(classes := resolved.get("classes"), str):
        resolved["classes"] = find_class_file(classes, base_directory) or parse_class_names(classes)
    if templates := resolved.get("templates"):
        resolved["templates"] = [
            value if "{}" in value or value == OPEN_CLIP_LIST else resolve_location(value, base_directory)
            for value in ([templates] if isinstance(templates, str) else templates)
        ]
    if model := resolved.get("model"):
        resolved["model"] = resolve_model_name(model, base_directory)
    if teachers := resolved.get("teachers"):
        resolved["teachers"] = [resolve_model_name(name, base_directory) for name in teachers]
    if settings := resolved.get("settings"):
        resolved["settings"] = flatten_settings(settings, base_directory)
    return resolved
