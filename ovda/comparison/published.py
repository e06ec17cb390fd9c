"""Finds the papers' figures for a row that has the settings of a row of their tables."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from ovda.comparison.study import Row, read_study
from ovda.pipeline.options import Options, flatten_settings, resolve_options

MAIN_TABLES = ("upl-table-1", "upl-table-5", "pest-table-2", "pest-table-3", "pest-table-4")


def find_changed_settings(method: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parsed values of the flat `settings` that `method` reads and that are not its defaults."""
    options = resolve_options(method, settings)
    values, defaults = _dump_options(options), _dump_options(resolve_options(method, {}))
    return {
        key: values[key]
        for key in sorted(settings.keys() & values.keys())
        if values[key] != defaults.get(key) and not options.find_overriding_setting(key)
    }


def get_published_scores(row: Row) -> dict[str, float]:
    """Return the papers' percentages by data set. `row` has flat settings and a canonical model name."""
    return _load_published_scores().get(_describe_row(row), {})


def _dump_options(options: Options) -> dict[str, Any]:
    sections = {
        "encode": options.encode,
        "prompts": options.prompts,
        "labels": options.labeler,
        "train": options.learner,
    }
    return {"labels.source": options.label_source} | {
        f"{section}.{name}": value
        for section, config in sections.items()
        for name, value in (config.model_dump() if config else {}).items()
    }


def _describe_row(row: Row) -> str:
    """The `encode` settings are omitted: they change only rounding."""
    changes = find_changed_settings(row.method, row.settings) if row.method else {}
    settings = {key: value for key, value in changes.items() if not key.startswith("encode.")}
    return repr((row.method, row.model, sorted(row.teachers or []), row.templates or [], settings))


@cache
def _load_published_scores() -> dict[str, dict[str, float]]:
    scores: dict[str, dict[str, float]] = {}
    for study in map(read_study, MAIN_TABLES):
        for row in study.rows:
            inherited = {
                "model": row.model or study.model,
                "templates": row.templates or study.templates,
                "settings": flatten_settings(study.settings) | flatten_settings(row.settings),
            }
            row_scores = scores.setdefault(_describe_row(row.model_copy(update=inherited)), {})
            row_scores |= {name: score for name, score in row.paper.items() if name != "mean"}
    return scores
