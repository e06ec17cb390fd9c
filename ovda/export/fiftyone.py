"""FiftyOne's `FiftyOneImageClassificationDataset`: `data/` and `labels.json`."""

import json
import posixpath

import polars as pl

from ovda.export.managed_directory import DIGEST_SUFFIX_LENGTH, add_name_suffix

IMAGE_DIRECTORY, LABELS_FILE = "data", "labels.json"


class FiftyOneFormat:
    metadata_names: tuple[str, ...] = (LABELS_FILE,)

    def list_targets(self, labels: pl.DataFrame, class_names: list[str]) -> list[str]:
        # FiftyOne identifies an image by its path without the extension, which a.jpg and a.png share.
        return [
            add_name_suffix(f"{IMAGE_DIRECTORY}/{path}", digest[:DIGEST_SUFFIX_LENGTH])
            for path, digest in labels.select("path", "digest").iter_rows()
        ]

    def encode_metadata(self, labels: pl.DataFrame, class_names: list[str]) -> dict[str, bytes]:
        class_indexes = {name: index for index, name in enumerate(class_names)}
        labels_by_id = {
            posixpath.splitext(row["target"].removeprefix(f"{IMAGE_DIRECTORY}/"))[0]: {
                "label": class_indexes[row["label"]],
                "confidence": row["confidence"],
                "attributes": {name: row[name] for name in ("path", "digest", "doubtful")},
            }
            for row in labels.iter_rows(named=True)
        }
        return {LABELS_FILE: json.dumps({"classes": class_names, "labels": labels_by_id}).encode()}

    def format_instructions(self, output_directory: str) -> list[str]:
        return [
            f"Load it with: fiftyone.Dataset.from_dir({output_directory!r}, "
            "fiftyone.types.FiftyOneImageClassificationDataset)"
        ]
