"""The stages `encode-images` and `encode-views`: one model's features of plain or augmented views.

Features are cached per image and view, so only those that the store lacks are computed.
"""

from dataclasses import dataclass
from functools import partial

import polars as pl

from ovda.datasets.image_reader import ImageReader
from ovda.datasets.index import add_skip_reasons, check_skip_ratio
from ovda.datasets.source import SourceFileChangedError
from ovda.encoders.spec import ModelSpec
from ovda.io.hashing import compute_cache_key, hash_table
from ovda.io.parallel import map_ordered
from ovda.stages.context import StageContext
from ovda.stages.encode_shard import EncodeShard
from ovda.stages.outputs import Input, Output
from ovda.stages.stage import Stage, StageResult
from ovda.store.features import ITEM_SCHEMA, FeatureBank, Features, write_lease
from ovda.store.records import FileRef, StageSummary


@dataclass(frozen=True)
class Config:
    encoder: ModelSpec
    view_count: int | None = None
    """Of augmented views. None for the plain view."""


@dataclass(frozen=True)
class Inputs:
    images: Input[pl.Series]
    """Distinct, sorted digests."""


FEATURES = Output("features", Features.from_artifact)
FEATURE_LOOKUP = Output("encoder", Features.from_artifact)
"""The same features under a digest of the encoder alone, for a stage whose other inputs name the images."""


def run_encode(config: Config, inputs: Inputs, context: StageContext) -> StageResult:
    return encode_missing(config, context.read(inputs.images), context)


def encode_missing(
    config: Config, digests: pl.Series, context: StageContext, tuned_classifier: FileRef | None = None
) -> StageResult:
    """Encode `digests` with `config.encoder`, or with the trained encoder in `tuned_classifier`."""
    spec, prefix = config.encoder, "views" if config.view_count else "features"
    encoder_key = (
        compute_cache_key(spec.encoder_key, tuned_classifier.digest) if tuned_classifier else spec.encoder_key
    )
    bank = FeatureBank(context.store, f"{prefix}/{encoder_key}", context.ignore_cache)
    view_indexes = range(1, config.view_count + 1) if config.view_count else [0]
    items = pl.DataFrame(
        [(digest, view) for digest in digests for view in view_indexes], ITEM_SCHEMA, orient="row"
    )

    bank.invalidate_outdated_rasters(items, partial(_detect_rasters, context.images))
    located = bank.locate(items)
    write_lease(context.store, bank.get_part_files(located))
    missing = located.filter(pl.col("part").is_null() & ~pl.col("digest").is_in(list(bank.unreadable)))
    fetch_errors: dict[str, str] = {}
    if views := dict(missing.group_by("digest", maintain_order=True).agg("view").rows()):
        shard = EncodeShard(
            title=f"{'encode-views' if config.view_count else 'encode-images'} {spec.name}",
            store=context.store.location,
            bank_directory=bank.directory,
            source=context.images.source.location,
            hardware=context.hardware,
            spec=spec,
            tuned_classifier=tuned_classifier,
            views=views,
            paths={digest: context.images.paths_by_digest[digest] for digest in views},
        )
        fetch_errors = context.run_shard(shard) if context.run_shard else shard.encode(context.images.source)
        bank.refresh_index()

    skip_reasons = bank.unreadable | fetch_errors
    check_skip_ratio(add_skip_reasons(context.images.index, skip_reasons))
    look_up = partial(pl.col("digest").replace_strict, default=None, return_dtype=pl.String)
    table = bank.locate(items).with_columns(skipped=look_up(skip_reasons), warning=look_up(bank.warnings))
    skipped = table.drop_nulls("skipped").unique("digest")
    return StageResult(
        {"table": context.put_table(prefix, table)},
        {FEATURES: hash_table(table.select(*ITEM_SCHEMA, "checksum")), FEATURE_LOOKUP: encoder_key},
        StageSummary(
            encoded=len(missing.join(skipped, on="digest", how="anti")),
            unreadable=len(skipped),
            dimensions=spec.config["embed_dim"],
        ),
        bank.get_part_files(table),
        is_cacheable=not fetch_errors,
    )


def _detect_rasters(images: ImageReader, digests: list[str]) -> dict[str, bool]:
    """Return whether each image is a raster. One that has vanished is left out."""
    from ovda.images.decode import is_raster

    read_image = images.open()

    def detect_raster(digest: str) -> dict[str, bool]:
        try:
            return {digest: is_raster(read_image(digest))}
        except SourceFileChangedError:
            return {}

    results = map_ordered(detect_raster, digests, images.source.reader_count)
    return dict(item for result in results for item in result.items())


STAGE = Stage("encode-images", 2, run_encode)
VIEWS_STAGE = Stage("encode-views", 2, run_encode)
