"""Filters and sorts the rows of a stage's table."""

from dataclasses import dataclass

import polars as pl

from ovda.datasets.class_names import normalize_name
from ovda.errors import InputError, format_suggestion
from ovda.runs.results import TEACHER_VOTES, Results


@dataclass(frozen=True, kw_only=True)
class RowFilter:
    """Each field is the `ovda show` flag of the same name, except `label`, which is `--class`."""

    label: str | None = None
    selected: bool = False
    min_confidence: float | None = None
    max_confidence: float | None = None
    changed: bool = False
    disagree: bool = False
    wrong: bool = False
    skipped: bool = False
    review: bool = False


def filter_rows(table: pl.DataFrame, results: Results, row_filter: RowFilter) -> pl.DataFrame:
    """Return the rows that meet every condition, with the columns that the conditions need."""
    if row_filter.selected and table.schema.get("selected") != pl.Boolean:
        raise InputError("--selected requires `ovda show pseudo-label`, or --epoch.")
    if row_filter.review and "review" not in table.columns:
        raise InputError("--review requires `ovda show pseudo-label`, with labels that are not from a file.")
    if row_filter.skipped and "skipped" not in table.columns:
        raise InputError("--skipped requires `ovda show index`.")
    conditions = _build_confidence_conditions(table, row_filter)
    table, label_conditions = _build_label_conditions(table, results, row_filter)
    conditions += label_conditions
    if row_filter.label is not None:
        conditions.append(pl.col("label") == _resolve_class_name(row_filter.label, table, results))
    if row_filter.selected:
        conditions.append(pl.col("selected"))
    if row_filter.skipped:
        conditions.append(pl.col("skipped").is_not_null())
    table = table.filter(conditions) if conditions else table
    if row_filter.review:
        return table.sort("review", nulls_last=True, maintain_order=True)
    if "rank" in table.columns and (row_filter.selected or row_filter.label):
        return table.sort("label", "rank", maintain_order=True)
    return table


def require_label_table(table: pl.DataFrame, flag: str) -> None:
    if "confidence" not in table.columns:
        raise InputError(f"{flag} requires a table of labels: pseudo-label, predict, or train with --epoch.")


def _build_confidence_conditions(table: pl.DataFrame, row_filter: RowFilter) -> list[pl.Expr]:
    conditions = []
    for flag, bound, compare in (
        ("--min-confidence", row_filter.min_confidence, pl.Expr.ge),
        ("--max-confidence", row_filter.max_confidence, pl.Expr.le),
    ):
        if bound is not None:
            require_label_table(table, flag)
            if not 0 <= bound <= 1:
                raise InputError(f"{flag} cannot be {bound:g}. Give a number from 0 to 1.")
            conditions.append(compare(pl.col("confidence"), bound))
    return conditions


def _build_label_conditions(
    table: pl.DataFrame, results: Results, row_filter: RowFilter
) -> tuple[pl.DataFrame, list[pl.Expr]]:
    """Return `table` joined with the labels to compare against, and the conditions on them."""
    conditions = []
    if row_filter.changed:
        require_label_table(table, "--changed")
        table = results.with_zero_shot(table)
        if not table["zero_shot_label"].count():
            raise InputError(
                f"Run {results.run.id} has no zero-shot labels for these images. Omit --changed."
            )
        conditions.append(pl.col("label") != pl.col("zero_shot_label"))
    if row_filter.disagree:
        require_label_table(table, "--disagree")
        table = results.with_votes(table)
        if table.select(TEACHER_VOTES).width < 2:
            raise InputError("--disagree needs a run with two or more teachers.")
        conditions.append(pl.concat_list(TEACHER_VOTES).list.drop_nulls().list.n_unique() > 1)
    if row_filter.wrong:
        require_label_table(table, "--wrong")
        table = results.with_truth(table)
        if not table["truth"].count():
            raise InputError("--wrong needs true labels for these images. Give `ovda adapt` a --truth file.")
        conditions.append(pl.col("label") != pl.col("truth"))
    return table, conditions


def _resolve_class_name(raw_name: str, table: pl.DataFrame, results: Results) -> str:
    if "label" not in table.columns:
        raise InputError("This table has no `label` column. Omit --class.")
    class_names = results.read_table("prompts")["label"].unique(maintain_order=True).to_list()
    for name in class_names:
        if normalize_name(name) == normalize_name(raw_name):
            return name
    raise InputError(f"There is no class {raw_name!r}. {format_suggestion(raw_name, class_names)}")
