"""Hugging Face's ImageFolder: the images beside a metadata file, as the split `train`."""

import posixpath
import re

import polars as pl

from ovda.outputs.tables import encode_parquet, escape_formula_cells

SPLIT_DIRECTORY = "train"
CSV_FILE, PARQUET_FILE = f"{SPLIT_DIRECTORY}/metadata.csv", f"{SPLIT_DIRECTORY}/metadata.parquet"
# `datasets` makes a further split of any directory with one of these words in its name.
SPLIT_KEYWORD = re.compile(
    r"(?<![^-._ 0-9/])(validation|valid|dev|val|test|testing|eval|evaluation)(?![^-._ 0-9/])"
)
# `datasets` parses the CSV with pandas, which converts such cells to NaN, numbers or booleans.
NON_TEXT_CELL = (
    r"(?i)^\s*(none|null|n/?a|<na>|#n/?a( n/a)?|-?1\.#(ind|qnan)|true|false"
    r"|[-+]?(nan|inf(inity)?|[\d.]+(e[-+]?\d+)?))\s*$"
)


class ImageFolderFormat:
    metadata_names: tuple[str, ...] = (CSV_FILE, PARQUET_FILE)

    def list_targets(self, labels: pl.DataFrame, class_names: list[str]) -> list[str]:
        return [
            posixpath.join(SPLIT_DIRECTORY, SPLIT_KEYWORD.sub(r"\1set", directory), name)
            for directory, name in map(posixpath.split, labels["path"])
        ]

    def encode_metadata(self, labels: pl.DataFrame, class_names: list[str]) -> dict[str, bytes]:
        file_name = pl.col("target").str.strip_prefix(f"{SPLIT_DIRECTORY}/").alias("file_name")
        table = labels.select(file_name, "label", "confidence", "doubtful", "path", "digest")
        if table["label"].str.contains(NON_TEXT_CELL).any() or not escape_formula_cells(table).equals(table):
            return {PARQUET_FILE: encode_parquet(table)}
        return {CSV_FILE: table.write_csv().encode()}

    def format_instructions(self, output_directory: str) -> list[str]:
        return [f'Load it with: datasets.load_dataset("imagefolder", data_dir={output_directory!r})']
