"""The state that the review's pages mirror, and its spot-check estimates."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ovda.datasets.class_names import ClassList
from ovda.errors import InputError
from ovda.evaluation.spot_check import UNANSWERED, Estimate, estimate_accuracy, estimate_class_metrics
from ovda.review.session import ReviewSession
from ovda.stages.predict import MIN_GROUP_SIZE
from ovda.web.page_state import (
    build_page_state,
    convert_to_class_indexes,
    select_scored_images,
    select_spot_checks,
)

SPOT_CHECK_COUNT, MAX_SUGGESTION_COUNT = 200, 6
IS_UNCORRECTED = pl.col("corrections_answer") == UNANSWERED


def build_live_state(session: ReviewSession) -> dict[str, Any]:
    with session.condition:
        table, classes = session.build_indexed_table(), session.directory.classes.with_background()
        status = session.status
        activities = {
            "finishing": status.is_finishing,
            "loading": status.is_loading,
            "refitting": status.revision != session.revision,
        }
        group_labels = convert_to_class_indexes(
            pl.Series([name for _, name in status.groups], dtype=pl.String), classes
        )
        state = {
            "version": session.version,
            "labelVersion": status.label_version,
            "activity": next((name for name, is_active in activities.items() if is_active), None),
            "canRefit": status.can_refit,
            "canUndo": bool(session.history.undo_stack),
            "canRedo": bool(session.history.redo_stack),
            "refitError": status.refit_error,
            "finishError": status.finish_error,
            "result": status.result,
            "previousLabels": _list_label_changes(table, status.previous_labels, classes),
            "groups": [
                {"images": images, "label": label}
                for (images, _), label in zip(status.groups, group_labels, strict=True)
                if label != UNANSWERED
            ],
        }
    state["spotCheckImages"] = select_spot_checks(table, SPOT_CHECK_COUNT)["image"].to_list()
    state["accuracy"] = _serialize_estimate(estimate_accuracy(*_get_scored_columns(table)))
    state["suggestions"] = _list_suggestions(table, classes)
    return build_page_state(table, classes) | state


def estimate_class(session: ReviewSession, name: str) -> dict[str, Any]:
    """Return the accuracy, precision and recall of the class `name` against the rest."""
    with session.condition:
        table, names = session.build_indexed_table(), session.directory.classes.with_background().names
    if name not in names:
        raise InputError(f"There is no class {name!r}.")
    estimates = estimate_class_metrics(*_get_scored_columns(table), names.index(name))
    return {metric: _serialize_estimate(estimate) for metric, estimate in estimates._asdict().items()}


def _get_scored_columns(
    table: pl.DataFrame,
) -> tuple[NDArray[np.int64], NDArray[np.float32], NDArray[np.int64]]:
    scored = select_scored_images(table)
    return scored["label"].to_numpy(), scored["confidence"].to_numpy(), scored["truth_answer"].to_numpy()


def _serialize_estimate(estimate: Estimate | None) -> dict[str, float] | None:
    return estimate._asdict() if estimate else None


def _list_label_changes(
    table: pl.DataFrame, previous_labels: pl.Series | None, classes: ClassList
) -> list[tuple[Any, ...]]:
    """Return the index and the previous label of each uncorrected image whose label has changed."""
    if previous_labels is None:
        return []
    previous = pl.col("previous")
    table = table.with_columns(previous=convert_to_class_indexes(previous_labels, classes))
    changed = table.filter(IS_UNCORRECTED, previous != pl.col("label"), previous != UNANSWERED)
    return changed.select("image", previous).rows()


def _list_suggestions(table: pl.DataFrame, classes: ClassList) -> list[dict[str, Any]]:
    """Return the names that are suggested for outliers and are no class yet, most frequent first."""
    outliers = table.filter(IS_UNCORRECTED, pl.col("suggested_class").is_not_null())
    groups = outliers.group_by(name="suggested_class").agg(images="image")
    size = pl.col("images").list.len()
    groups = groups.filter(size >= MIN_GROUP_SIZE).sort(size, "name", descending=[True, False])
    return [group for group in groups.to_dicts() if not classes.find(group["name"])][:MAX_SUGGESTION_COUNT]
