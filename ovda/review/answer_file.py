"""A corrections or truth file that is rewritten after each change."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from ovda.datasets.path_matching import ImageFinder, ImageNotFoundError
from ovda.errors import InputError
from ovda.io.filesystems import replace_file
from ovda.io.tables import read_rows, unescape_formula_cell
from ovda.outputs.tables import escape_formula_cells

SCHEMA = pl.Schema(dict.fromkeys(["path", "label", "digest"], pl.String))


class AnswerFile:
    """Rows of images that the run lacks are kept.

    A row with an empty label marks a withdrawal, so that a run that still has the answer does not restore it.
    """

    def __init__(self, path: Path, source: str, images: pl.DataFrame) -> None:
        self.path, self._source, self._images = path, source, images.select("path", "digest")
        self._rows = self.answers = pl.DataFrame(schema=SCHEMA)
        self._modified_time: int | None = None
        self._run_digests: set[str] = set()
        self._reload_if_modified()

    def add_run_answers(self, run_answers: pl.DataFrame) -> None:
        """Add those of a run's answers whose images the file does not mention."""
        self._reload_if_modified()
        self._run_digests.update(run_answers["digest"])
        new_rows = run_answers.join(self._rows, on="digest", how="anti", maintain_order="left")
        self._write_rows(pl.concat([self._rows, new_rows.select(SCHEMA.names())]))

    def set_labels(self, labels: Mapping[str, str | None]) -> dict[str, str | None]:
        """Save `labels`, which are by digest and None to withdraw. Returns the ones that they replace."""
        self._reload_if_modified()
        is_replaced = pl.col("digest").is_in(labels.keys())
        replaced = self._rows.filter(is_replaced)
        paths = pl.concat([self._images.filter(is_replaced), replaced.select("path", "digest")])
        new_rows = paths.unique("digest", keep="first", maintain_order=True).select(
            "path", pl.col("digest").replace_strict(labels, return_dtype=pl.String).alias("label"), "digest"
        )
        is_needed = pl.col("label").is_not_null() | pl.col("digest").is_in(self._run_digests & labels.keys())
        self._write_rows(pl.concat([self._rows.filter(~is_replaced), new_rows.filter(is_needed)]))
        return dict.fromkeys(labels) | dict(replaced.select("digest", "label").rows())

    def _write_rows(self, rows: pl.DataFrame) -> None:
        # Excel detects UTF-8 only if the file starts with a byte order mark.
        replace_file(str(self.path), escape_formula_cells(rows).write_csv().encode("utf-8-sig"))
        self._set_rows(rows, self.path.stat().st_mtime_ns)

    def _set_rows(self, rows: pl.DataFrame, modified_time: int) -> None:
        self._rows, self.answers, self._modified_time = rows, rows.drop_nulls("label"), modified_time

    def _reload_if_modified(self) -> None:
        """The user may edit the file while the app runs."""
        if not self.path.exists() or (modified_time := self.path.stat().st_mtime_ns) == self._modified_time:
            return
        rows = [
            (row["path"], unescape_formula_cell(row["label"]).strip() or None, row.get("digest") or None)
            for _, row in read_rows(str(self.path), "answer file", ("path", "label"))
        ]
        table = pl.DataFrame(rows, SCHEMA, orient="row")
        if table["digest"].has_nulls():
            table = self._fill_digests(table)
        self._set_rows(table.unique("digest", keep="last", maintain_order=True), modified_time)
        self._run_digests.update(self._rows["digest"])  # the user may have run `adapt` with them

    def _fill_digests(self, table: pl.DataFrame) -> pl.DataFrame:
        digests = dict(self._images.rows())
        finder = ImageFinder(self._source, digests, lambda: digests)
        try:
            filled = [digest or digests[finder.find(path)] for path, _, digest in table.rows()]
        except ImageNotFoundError as error:
            raise InputError(f"{self.path}: {error}. Correct or remove that row.") from error
        return table.with_columns(digest=pl.Series(filled))
