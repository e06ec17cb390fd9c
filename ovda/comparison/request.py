"""The parameters of a comparison, shared by the command and the flow."""

from typing import Any

from pydantic import PositiveInt

from ovda.comparison.cells import PUBLISHED_FIELDS, Cell, build_cells
from ovda.comparison.files import check_output_directory
from ovda.comparison.study import Row, Study, read_study
from ovda.config import BaseConfig
from ovda.errors import InputError
from ovda.io.credentials import reject_credentials
from ovda.io.filesystems import resolve_location
from ovda.pipeline.options import HARDWARE_SETTINGS, flatten_settings
from ovda.pipeline.request import open_store

RESULT_CHANGING_OPTIONS = ("classes", "templates", "teachers", "corrections", "truth", "background", "sample")


class Comparison(BaseConfig):
    sources: list[str] | None = None
    table: str | None = None
    methods: list[str] | None = None
    models: list[str] | None = None
    sweep: dict[str, list[Any]] | None = None
    seeds: PositiveInt | None = None
    per_class: bool = False
    ray: str | None = None
    out: str | None = None
    options: dict[str, Any] | None = None

    def check_inputs(self) -> None:
        """Raise `InputError` for an invalid cell, store or `out`, without loading a model."""
        _, cells = self.build_cells()
        reject_credentials([cell.request.model_dump() for cell in cells])  # a table file may contain some
        open_store(cells[0].request.store)
        if self.out:
            check_output_directory(resolve_location(self.out))

    def build_cells(self) -> tuple[Study, list[Cell]]:
        study = self._build_study_from_table(self.table) if self.table else self._build_study_from_options()
        changes = {"seeds": self.seeds or study.seeds, "per_class": self.per_class or study.per_class}
        study = study.model_copy(update=changes)
        if not (cells := build_cells(study, self.models or [], self.sweep or {}, self.options or {})):
            raise InputError("There is nothing to compare. Give a SOURCE, and a value for each --sweep.")
        return study, cells

    def _build_study_from_options(self) -> Study:
        rows = [Row(method=method) for method in self.methods] if self.methods else [Row()]
        return Study(sources=self.sources or [], rows=rows)

    def _build_study_from_table(self, table: str) -> Study:
        """Return the table's study. `sources` replaces its sources, and `methods` selects its rows."""
        study, options = read_study(table), self.options or {}
        if unknown_methods := set(self.methods or []) - {row.method for row in study.rows}:
            raise InputError(
                f"The table {table} has no row for {min(unknown_methods)}. Omit --method or --table."
            )
        settings = flatten_settings(options.get("settings") or {})
        overrides = {"model": self.models} | {name: options.get(name) for name in RESULT_CHANGING_OPTIONS}
        changes = [f"{key}={value}" for key, value in settings.items() if key not in HARDWARE_SETTINGS]
        changes += [f"{name} {value}" for name, value in overrides.items() if value]
        rows = [row for row in study.rows if not self.methods or row.method in self.methods]
        if self.sources:  # a published mean applies only to the table's data sets
            for index, row in enumerate(rows):
                published = {
                    field: {name: score for name, score in scores.items() if name in self.sources}
                    for field, scores in row.model_dump(include=PUBLISHED_FIELDS).items()
                }
                rows[index] = row.model_copy(update=published)
        departures = [f"Changed for this run: {', '.join(changes)}."] if changes else []
        return study.model_copy(
            update={
                "title": study.title or table,
                "sources": self.sources or study.sources,
                "rows": rows,
                "departures": study.departures + departures,
            }
        )
