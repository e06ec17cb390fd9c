"""Collects the cells' results into a comparison's directory and its JSON summary."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import polars as pl

from ovda.comparison.cells import Cell
from ovda.comparison.files import write_directory
from ovda.comparison.markdown import render_markdown
from ovda.comparison.plot import render_plot
from ovda.comparison.records import (
    CELL_SCHEMA,
    build_cell_record,
    build_detail_tables,
)
from ovda.comparison.study import Study, load_manifest_or_default
from ovda.comparison.summary import format_class_grids, format_score_grid, summarize_cells
from ovda.runs.results import Results

LIBRARIES = ("ovda", "torch", "open_clip_torch", "transformers", "pillow")


def write_comparison(
    study: Study, cells: Sequence[Cell], outcomes: Sequence[Results | str], output_directory: str
) -> dict[str, Any]:
    """Return the object that `ovda compare --json` prints. An outcome is results or an error message."""
    manifests = {
        source: load_manifest_or_default(source, root)
        for source, root in {(cell.request.source, cell.request.root) for cell in cells}
    }
    name_counts = Counter(manifest.name for manifest in manifests.values())
    manifests |= {
        source: manifest.model_copy(update={"name": source})
        for source, manifest in manifests.items()
        if name_counts[manifest.name] > 1
    }
    records, published_scores, published_label_scores, detail_tables = [], {}, {}, defaultdict(list)
    for cell, outcome in zip(cells, outcomes, strict=True):
        records.append(record := build_cell_record(cell, manifests[cell.request.source], outcome))
        published_scores[record["row"]] = cell.published_scores
        published_label_scores[record["row"]] = cell.published_label_scores
        for name, table in ({} if isinstance(outcome, str) else build_detail_tables(outcome)).items():
            keys = (pl.lit(record[key]).alias(key) for key in ("row", "dataset", "seed"))
            detail_tables[name].append(table.select(*keys, pl.all()))

    tables = {"cells": pl.DataFrame(records, schema=CELL_SCHEMA)} | {
        name: pl.concat(parts) for name, parts in detail_tables.items()
    }
    tables["summary"] = summarize_cells(tables["cells"], published_scores)
    grid = format_score_grid(tables["summary"], tables["cells"])
    versions = {name: version(name) for name in LIBRARIES}
    class_grids = format_class_grids(tables["per-class"]) if study.per_class and "per-class" in tables else {}
    label_grids = {}
    if study.pseudo_labels:
        label_cells = tables["cells"].with_columns(score="pseudo_label_accuracy")
        label_grid = format_score_grid(summarize_cells(label_cells, published_label_scores), label_cells)
        label_grids["The selected pseudo-labels"] = [line[:-1] for line in label_grid]  # without seconds
    failures = (
        tables["cells"]
        .drop_nulls("error")
        .group_by("dataset", "error", maintain_order=True)
        .agg(pl.col("row").unique(maintain_order=True))
    )
    balanced_datasets = [
        str(manifest.name) for manifest in manifests.values() if manifest.metric != "accuracy"
    ]
    notes = {
        "Failed": [f"{dataset}, {', '.join(rows)}: {error}" for dataset, error, rows in failures.rows()],
        "Scored by the mean of the classes' accuracies": sorted(balanced_datasets),
        "Settings that differ from the defaults": [f"{key}: {text}" for key, text in study.reasons.items()],
        "Departures from the paper": study.departures,
        "Versions": [", ".join(f"{name} {release}" for name, release in versions.items())],
    }
    page = render_markdown(study.title or "Comparison", grid, label_grids, class_grids, notes)
    write_directory(output_directory, tables, page, render_plot(tables, study.pseudo_labels))
    return {
        "title": study.title,
        "out": output_directory,
        "cells": tables["cells"].to_dicts(),
        "summary": tables["summary"].to_dicts(),
        "failed": tables["cells"]["error"].count(),
        "departures": study.departures,
        "versions": versions,
        "text": {"scores": grid, "pseudo_labels": label_grids, "by_class": class_grids, "notes": notes},
    }
