"""What differs between two runs, or between a run and a job: classes and labels."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from ovda.datasets.class_names import ClassList
from ovda.errors import format_truncated_list
from ovda.runs.remembered import read_run_classes
from ovda.runs.results import Results, find_changed_labels

DIGEST_PATTERN = re.compile("[0-9a-f]{32,}")
"""Matches a setting that is recorded by its digest."""


def compare_class_names(classes: ClassList, old_names: Sequence[str]) -> dict[str, Any]:
    """Return the `added` and `removed` names, and as `renamed` the class that each old name now means."""
    names = set(classes.names)
    missing = [name for name in old_names if name not in names]
    renamed = {name: new_name for name in missing if (new_name := classes.find(name))}
    continued = {*old_names, *renamed.values()}
    return {
        "added": [name for name in classes.names if name not in continued],
        "removed": [name for name in missing if name not in renamed],
        "renamed": renamed,
    }


def compare_classes(results: Results, baseline: Results) -> dict[str, Any]:
    """Return the result of `compare_class_names`, and as `reworded` the classes whose prompts differ."""
    prompts, old_prompts = (
        dict(side.read_table("prompts").group_by("label", maintain_order=True).agg("prompt").rows())
        for side in (results, baseline)
    )
    reworded = [name for name, sentences in prompts.items() if old_prompts.get(name, sentences) != sentences]
    return compare_class_names(read_run_classes(results), list(old_prompts)) | {"reworded": reworded}


def format_class_changes(changes: Mapping[str, Any]) -> list[str]:
    """Return a phrase such as `classes added: 'cat', 'dog'` for each kind of change that occurs."""
    names = {
        kind: [f"{name!r} to {values[name]!r}" if kind == "renamed" else repr(name) for name in values]
        for kind, values in changes.items()
    }
    return [f"classes {kind}: {format_truncated_list(items)}" for kind, items in names.items() if items]


def count_label_changes(labels: pl.DataFrame, baseline_labels: pl.DataFrame) -> dict[str, int]:
    """Count distinct images: `changed` among the `shared` ones, `added` and `removed`."""
    digests, baseline_digests = set(labels["digest"]), set(baseline_labels["digest"])
    return {
        "changed": find_changed_labels(labels, baseline_labels)["digest"].n_unique(),
        "shared": len(digests & baseline_digests),
        "added": len(digests - baseline_digests),
        "removed": len(baseline_digests - digests),
    }


def format_label_changes(counts: Mapping[str, Any]) -> str:
    return (
        "{changed:,} of {shared:,} images have another label; {added:,} are new and {removed:,} gone".format(
            **counts
        )
    )
