"""Prompt templates, and the prompt table."""

import runpy
from collections.abc import Mapping, Sequence

import polars as pl

from ovda.encoders.backends.open_clip import find_open_clip_directory
from ovda.errors import InputError
from ovda.io.filesystems import resolve_location
from ovda.io.limits import MAX_LIST_BYTES
from ovda.io.text_files import read_user_text

DEFAULT_TEMPLATE = "a photo of a {}."
OPEN_CLIP_LIST = "open_clip"


def expand_templates(raw_values: Sequence[str], base_directory: str = "") -> list[str]:
    """Return the templates that `raw_values` name.

    A value is a template, `OPEN_CLIP_LIST`, or the path of a text file, relative to `base_directory`.
    """
    templates: list[str] = []
    for raw_value in raw_values:
        if raw_value == OPEN_CLIP_LIST:
            # Importing the module would import torch with it.
            metadata = runpy.run_path(str(find_open_clip_directory() / "zero_shot_metadata.py"))
            templates += [template("{}") for template in metadata["OPENAI_IMAGENET_TEMPLATES"]]
        elif "{}" not in raw_value and raw_value.lower().endswith(".txt"):
            lines = read_user_text(
                resolve_location(raw_value, base_directory), "template file", MAX_LIST_BYTES
            ).splitlines()
            if not (file_templates := list(filter(None, map(str.strip, lines)))):
                raise InputError(f"The template file {raw_value} is empty. Write one template per line.")
            templates += file_templates
        else:
            templates.append(raw_value)
    for template in templates:
        if "{}" not in template:
            raise InputError(
                f"The template {template!r} has no {{}} for the class name. "
                f"Write it like {DEFAULT_TEMPLATE!r}, or give {OPEN_CLIP_LIST} or a .txt file of templates."
            )
    return templates


def fill_templates(
    class_names: Sequence[str], prompt_names: Sequence[str], templates: Sequence[str]
) -> dict[str, list[str]]:
    """Return each class's sentences: `templates` with its entry of `prompt_names` in place of `{}`."""
    return {
        name: [template.replace("{}", prompt_name) for template in templates]
        for name, prompt_name in zip(class_names, prompt_names, strict=True)
    }


def build_prompt_table(prompts: Mapping[str, Sequence[str]]) -> pl.DataFrame:
    """Return a table of `label` and `prompt`, without duplicates within a class."""
    rows = [
        (name, prompt) for name, class_prompts in prompts.items() for prompt in dict.fromkeys(class_prompts)
    ]
    return pl.DataFrame(rows, schema=["label", "prompt"], orient="row")
