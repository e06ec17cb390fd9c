"""Features cached per image and view, in Parquet parts under the encoder's key."""

import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import polars as pl
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ovda.io.hashing import generate_unique_name
from ovda.io.parallel import map_ordered
from ovda.store.records import Artifact, FileRef, Record
from ovda.store.store import Store

Matrix = NDArray[np.float32]

ITEM_SCHEMA = pl.Schema({"digest": pl.String, "view": pl.Int32})
"""The key of a feature row. View 0 is the unaugmented image."""
_LOCATION_SCHEMA = pl.Schema(
    [*ITEM_SCHEMA.items(), ("checksum", pl.UInt32), ("part", pl.String), ("row", pl.UInt32)]
)


PART_READER_COUNT = 8
# Increment when the decoder changes for rasters only. Ordinary images then keep their cached features.
RASTER_VERSION = 1


class Part(Record):
    file: FileRef
    unreadable: dict[str, str]
    """Decode errors by digest. They can be cached, because a repaired file has a new digest."""
    warnings: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    """Decoder warnings by digest, for images that were encoded."""
    raster_version: int = 0
    """The `RASTER_VERSION` that decoded the images."""


class RasterCheck(Record):
    """Caches which images of outdated parts are rasters, whose rows are invalid."""

    raster_version: int
    is_raster: dict[str, bool]


class Lease(Record):
    """Protects from `gc` the existing parts that a running step uses."""

    parts: list[str]


def write_lease(store: Store, parts: Sequence[FileRef]) -> None:
    if parts:
        store.write_record(f"uses/{generate_unique_name()}.json", Lease(parts=[file.path for file in parts]))


def add_part(
    store: Store,
    directory: str,
    items: Sequence[tuple[str, int]],
    features: Matrix,
    unreadable: Mapping[str, str],
    warnings: Mapping[str, str] = {},
) -> None:
    rows = pl.DataFrame(items, schema=ITEM_SCHEMA, orient="row").with_columns(
        checksum=pl.Series([zlib.crc32(row.tobytes()) for row in features], dtype=pl.UInt32),
        features=pl.Series(features),
    )
    part = Part(
        file=store.put_table(directory, "part", rows),
        unreadable=dict(unreadable),
        warnings=dict(warnings),
        raster_version=RASTER_VERSION,
    )
    store.write_record(part.file.path.removesuffix(".parquet") + ".json", part)


class FeatureBank:
    def __init__(self, store: Store, directory: str, ignore_cache: bool = False) -> None:
        """With `ignore_cache`, existing parts are ignored, and new parts supersede them."""
        self.store, self.directory = store, directory
        self.unreadable: dict[str, str] = {}
        self.warnings: dict[str, str] = {}
        self._outdated_parts: set[str] = set()
        self._is_raster: dict[str, bool] = {}
        self._files: dict[str, FileRef] = {}
        self._locations = [pl.DataFrame(schema=_LOCATION_SCHEMA)]
        self._seen_paths: set[str] = set(store.list_records(directory) if ignore_cache else [])
        if not ignore_cache:
            self.refresh_index()

    def refresh_index(self) -> None:
        """Index the parts that were recorded since the last call."""

        def read_part(path: str) -> tuple[Part, pl.DataFrame] | None:
            part = self.store.read_record(path, Part)
            if not (part and self.store.is_intact(part.file)):
                return None
            with (
                self.store.fs.open(self.store.get_path(part.file.path)) as stream,
                self.store.translate_errors(),
            ):
                return part, pl.DataFrame(pq.ParquetFile(stream).read(columns=[*ITEM_SCHEMA, "checksum"]))

        new_paths = [path for path in self.store.list_records(self.directory) if path not in self._seen_paths]
        for part, rows in filter(None, map_ordered(read_part, new_paths, PART_READER_COUNT)):
            self._register_part(part, rows)
        self._seen_paths.update(new_paths)

    def locate(self, items: pl.DataFrame) -> pl.DataFrame:
        """Return `items` with the `part` and `row` of each from the newest part, or null if uncached."""
        rasters = [digest for digest, is_raster in self._is_raster.items() if is_raster]
        is_invalid = pl.col("part").is_in(self._outdated_parts) & pl.col("digest").is_in(rasters)
        locations = (
            pl.concat(self._locations).filter(~is_invalid).sort("part").unique(list(ITEM_SCHEMA), keep="last")
        )
        return items.join(locations, on=list(ITEM_SCHEMA), how="left", maintain_order="left")

    def invalidate_outdated_rasters(
        self, items: pl.DataFrame, detect_rasters: Callable[[list[str]], dict[str, bool]]
    ) -> None:
        """Hide the rows of those `items` that are rasters and were decoded by an older `RASTER_VERSION`."""
        if not self._outdated_parts:
            return
        directory = f"{self.directory}/raster-checks"
        for path in self.store.list_records(directory):
            if (
                check := self.store.read_record(path, RasterCheck)
            ) and check.raster_version == RASTER_VERSION:
                self._is_raster |= check.is_raster
        outdated = self.locate(items).filter(pl.col("part").is_in(self._outdated_parts))
        if unchecked := sorted(set(outdated["digest"]) - self._is_raster.keys()):
            check = RasterCheck(raster_version=RASTER_VERSION, is_raster=detect_rasters(unchecked))
            self.store.write_record(f"{directory}/{generate_unique_name()}.json", check)
            self._is_raster |= check.is_raster

    def get_part_files(self, located: pl.DataFrame) -> list[FileRef]:
        return [self._files[path] for path in sorted(located["part"].drop_nulls().unique())]

    def _register_part(self, part: Part, rows: pl.DataFrame) -> None:
        if part.raster_version == RASTER_VERSION:
            self.unreadable |= part.unreadable
        else:
            self._outdated_parts.add(part.file.path)
        self.warnings |= part.warnings
        self._files[part.file.path] = part.file
        locations = rows.with_row_index("row").with_columns(part=pl.lit(part.file.path))
        self._locations.append(locations.select(list(_LOCATION_SCHEMA)))


class Features:
    """The features that an encoding step recorded."""

    def __init__(self, store: Store, table: FileRef, parts: Sequence[FileRef], dimensions: int) -> None:
        self.store, self.dimensions = store, dimensions
        self.parts = {file.path: file for file in parts}
        self.locations = store.read_table(table).drop_nulls("part")

    @classmethod
    def from_artifact(cls, store: Store, artifact: Artifact) -> Features:
        return cls(store, artifact.files["table"], artifact.parts, artifact.summary.dimensions)

    def filter_available(self, digests: Iterable[str]) -> list[str]:
        """Return the distinct `digests` that have features, sorted."""
        return sorted(set(digests).intersection(self.locations["digest"]))

    def read(self, digests: Sequence[str]) -> Matrix:
        """Return a matrix with one row per view of each of `digests`, which must be sorted."""
        locations = self.locations.filter(pl.col("digest").is_in(digests)).with_row_index("target")
        matrix = np.empty((len(locations), self.dimensions), np.float32)
        for (path,), rows in locations.group_by("part"):
            part = self.store.read_table(self.parts[str(path)])
            matrix[rows["target"].to_numpy()] = part["features"].gather(rows["row"]).to_numpy()
        return matrix


class JointFeatures:
    """A model's features of each image, concatenated with those of any vision-only model."""

    def __init__(self, features: Features, vision_features: Features | None) -> None:
        self._sources = [features, *filter(None, [vision_features])]

    def filter_available(self, digests: Iterable[str]) -> list[str]:
        for features in self._sources:
            digests = features.filter_available(digests)
        return list(digests)

    def read(self, digests: Sequence[str]) -> Matrix:
        return np.concatenate([features.read(digests) for features in self._sources], 1)
