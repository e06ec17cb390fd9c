"""The registry of the formats in which labelled images are exported."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import polars as pl

LABEL_FORMATS = {
    "folders": "ovda.export.folders:FoldersFormat",
    "imagefolder": "ovda.export.imagefolder:ImageFolderFormat",
    "label-studio": "ovda.export.label_studio:LabelStudioFormat",
    "fiftyone": "ovda.export.fiftyone:FiftyOneFormat",
}
"""Import paths, so that `--help` imports nothing."""


class LabelFormat(Protocol):
    """`labels` has the columns `path`, `label`, `confidence`, `doubtful` and `digest`, and may have more."""

    metadata_names: tuple[str, ...]
    """Every file that `encode_metadata` may return."""

    def list_targets(self, labels: pl.DataFrame, class_names: list[str]) -> list[str]:
        """Return each image's path within the output directory."""

    def encode_metadata(self, labels: pl.DataFrame, class_names: list[str]) -> dict[str, bytes]:
        """Return the files that describe the images. Here `labels` also has the column `target`."""

    def format_instructions(self, output_directory: str) -> list[str]:
        """Return the lines that say how to use the export."""


def load_label_format(name: str) -> LabelFormat:
    return resolve_name(LABEL_FORMATS[name])()
