"""Expands a study and the command's options into cells: one run for each source, row and seed."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from pydantic import BaseModel

from ovda.comparison.published import get_published_scores
from ovda.comparison.study import Row, Study, load_manifest_or_default
from ovda.config import parse_config
from ovda.datasets.manifest import list_shipped_manifests
from ovda.encoders.names import resolve_model_name
from ovda.errors import InputError
from ovda.methods import METHODS, PAPER_MODEL
from ovda.pipeline.options import flatten_settings, resolve_options
from ovda.pipeline.request import Request

MAX_CELLS = 10_000
PUBLISHED_FIELDS = {"paper", "paper_pseudo_labels"}


class Cell(BaseModel):
    row: str
    request: Request
    published_scores: dict[str, float]
    published_label_scores: dict[str, float]


def build_cells(
    study: Study, models: Sequence[str], sweep: Mapping[str, Sequence[object]], options: Mapping[str, Any]
) -> list[Cell]:
    """Return the validated cells. `models`, `sweep` and `options` (those of `adapt`) override `study`."""
    first_seed = int(options.get("seed") or 0)
    cells: dict[tuple[str, str, int], Cell] = {}
    for source in study.sources:
        has_root = source in list_shipped_manifests() or source.lower().endswith((".yaml", ".yml"))
        root = options.get("root") if has_root else None
        shared_model = _select_shared_model(study, source, root)
        for row in _expand_rows(study.model_copy(update={"model": shared_model}), models, sweep, options):
            for seed in range(first_seed, first_seed + study.seeds):
                # A seed is always given, so no cell becomes a data set's current result.
                fields = {
                    **options,
                    **row.model_dump(exclude={"name", "sweep", *PUBLISHED_FIELDS}),
                    "seed": seed,
                }
                request = parse_config(Request, fields | {"source": source, "root": root}, "--")
                cell = cells.setdefault(
                    (source, row.name, seed),
                    Cell(
                        row=row.name,
                        request=request,
                        published_scores=row.paper,
                        published_label_scores=row.paper_pseudo_labels,
                    ),
                )
                if cell.request != request:
                    raise InputError(f"Two rows are named {row.name!r}. Give each its own `name`.")
                if len(cells) > MAX_CELLS:
                    raise InputError(
                        f"The comparison has over {MAX_CELLS:,} runs. Reduce --sweep or --seeds."
                    )
    return list(cells.values())


def _select_shared_model(study: Study, source: str, root: str | None) -> str | None:
    """Return the model of the rows that name none, or None to leave it to the manifest or the method.

    Beside a method of the papers, all take its default model, so that the rows differ by method alone.
    """
    default_models = {METHODS[row.method].default_model for row in study.rows if row.method in METHODS}
    if study.model or PAPER_MODEL not in default_models:
        return study.model
    return None if load_manifest_or_default(source, root).model else PAPER_MODEL


def _expand_rows(
    study: Study, models: Sequence[str], sweep: Mapping[str, Sequence[object]], options: Mapping[str, Any]
) -> Iterator[Row]:
    option_settings = flatten_settings(options.get("settings") or {})
    for row in study.rows:
        row_model, row_sweep = row.model or study.model, {**row.sweep, **sweep}
        teachers = (
            row.teachers if study.title and not row.teachers else options.get("teachers") or row.teachers
        )
        row_models: Sequence[str | None] = models or (row_model,)
        for model, values in product(row_models, product(*row_sweep.values())):
            swept_settings = flatten_settings(dict(zip(row_sweep, values, strict=True)))
            settings = (
                flatten_settings(study.settings)
                | flatten_settings(row.settings)
                | option_settings
                | swept_settings
            )
            settings = _drop_unused_settings(row.method, settings)
            varied_settings = [f"{key}={value}" for key, value in swept_settings.items() if key in settings]
            model_suffix = [model or ""] if len(models) > 1 else []
            expanded = Row(
                name=" ".join([row.name or row.method or "default", *model_suffix, *varied_settings]),
                method=row.method,
                model=model,
                teachers=teachers,
                templates=options.get("templates") or row.templates or study.templates,
                settings=settings,
            )
            published: dict[str, dict[str, float]] = {}
            if model and not study.title:
                canonical_model = resolve_model_name(model)
                published["paper"] = get_published_scores(
                    expanded.model_copy(update={"model": canonical_model})
                )
            elif model == row_model and not varied_settings:
                published = row.model_dump(include=PUBLISHED_FIELDS)
            yield expanded.model_copy(update=published)


def _drop_unused_settings(method: str | None, settings: dict[str, Any]) -> dict[str, Any]:
    """Return the `settings` that `method` uses, so that a sweep over the others gives it a single row."""
    if method is None:
        return settings
    options = resolve_options(method, settings)
    return {
        key: value
        for key, value in settings.items()
        if not options.find_overriding_setting(key).startswith("--method")
    }
