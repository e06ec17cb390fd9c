"""One directory for each class, with doubtful images and those of no class apart."""

import polars as pl

from ovda.export.images import make_directory_names

DOUBTFUL_DIRECTORY, NO_CLASS_DIRECTORY = "_doubtful", "_no_class"


class FoldersFormat:
    metadata_names: tuple[str, ...] = ()

    def list_targets(self, labels: pl.DataFrame, class_names: list[str]) -> list[str]:
        class_directories = make_directory_names(class_names, [DOUBTFUL_DIRECTORY, NO_CLASS_DIRECTORY])
        suggestions = labels.get_column("suggested_class", default=pl.Series(dtype=pl.String))
        suggested_directories = make_directory_names(suggestions.drop_nulls().unique().sort())

        def get_directory(row: dict[str, str]) -> str:
            if row.get("fits_no_class"):
                suggestion = row.get("suggested_class")
                return NO_CLASS_DIRECTORY + (f"/{suggested_directories[suggestion]}" if suggestion else "")
            class_directory = class_directories[row["label"]]
            return f"{DOUBTFUL_DIRECTORY}/{class_directory}" if row["doubtful"] else class_directory

        return [f"{get_directory(row)}/{row['path']}" for row in labels.iter_rows(named=True)]

    def encode_metadata(self, labels: pl.DataFrame, class_names: list[str]) -> dict[str, bytes]:
        return {}

    def format_instructions(self, output_directory: str) -> list[str]:
        return [
            f"Doubtful images are in {DOUBTFUL_DIRECTORY}/, and those that fit no class in "
            f"{NO_CLASS_DIRECTORY}/. Repeat the command to re-sort after corrections."
        ]
