"""Counts how a source differs from an earlier run's index, and how many images are left to encode."""

from typing import NamedTuple

import polars as pl

from ovda.datasets.index import build_index_table, compute_digests, select_images
from ovda.pipeline.resolution import ResolvedRun
from ovda.runs.results import Results
from ovda.store.features import ITEM_SCHEMA, FeatureBank


class FileChanges(NamedTuple):
    added: int
    removed: int
    modified: int
    to_encode: int
    """Distinct images that the run's model has no cached features of."""

    def format_counts(self) -> str:
        """Return, for example, `+13 files, 12 to encode`, or "" if no file differs."""
        counts = {"+{} {}": self.added, "-{} {}": self.removed, "{} {} modified": self.modified}
        phrases = [
            text.format(f"{count:,}", "file" if count == 1 else "files")
            for text, count in counts.items()
            if count
        ]
        return ", ".join([*phrases, f"{self.to_encode:,} to encode"]) if phrases else ""


def count_file_changes(run: ResolvedRun, baseline: Results) -> FileChanges:
    """New files are hashed. Their digests are cached, so the next run does not hash them again."""
    dataset = run.dataset
    digests = compute_digests(run.store, dataset.source, dataset.all_files, ignore_cache=False)
    index = build_index_table(dataset.files, digests, {})
    old_index = baseline.read_table("index")
    shared = index.join(old_index, on="path", suffix="_old")
    items = select_images(index, "all").select("digest", view=0).unique().cast(ITEM_SCHEMA)
    if spec := run.specs.get(run.config.model):
        bank = FeatureBank(run.store, f"features/{spec.encoder_key}")
        items = bank.locate(items).filter(
            pl.col("part").is_null(), ~pl.col("digest").is_in(list(bank.unreadable))
        )
    modified_count = len(shared.filter(pl.col("digest").ne_missing(pl.col("digest_old"))))
    return FileChanges(len(index) - len(shared), len(old_index) - len(shared), modified_count, len(items))
