"""Encodes the views that are missing from a feature bank, and saves them in parts."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import TYPE_CHECKING

import numpy as np

from ovda.datasets.source import Source, SourceFileChangedError
from ovda.encoders.hardware import select_device
from ovda.encoders.settings import HardwareSettings
from ovda.encoders.stream import encode_stream
from ovda.images.loader import ImageLoader
from ovda.images.preprocessing import Preprocessing
from ovda.images.transforms import DecodedViews, Pixels, decode_views
from ovda.io.terminal import create_progress_bar
from ovda.store.features import Matrix

if TYPE_CHECKING:
    from ovda.encoders.image import ImageTower

PART_SECONDS = 10  # bounds the work that a killed run loses

ViewKey = tuple[str, int]
SavePart = Callable[[list[ViewKey], Matrix, dict[str, str], dict[str, str]], None]


def create_image_loader(source: Source, settings: HardwareSettings) -> ImageLoader:
    if not source.is_local:
        return ImageLoader(settings.workers or source.reader_count)
    return ImageLoader(settings.worker_count, use_processes=select_device(settings.device).type == "cuda")


def extract_features(
    save_part: SavePart,
    tower: ImageTower,
    preprocessing: Preprocessing,
    view_indexes: Mapping[str, list[int]],
    read_image: Callable[[str], bytes],
    loader: ImageLoader,
    settings: HardwareSettings,
    description: str,
) -> dict[str, str]:
    """Encode the `view_indexes` of each digest. Return the errors of changed or missing files, by digest."""
    changed_files: dict[str, str] = {}
    writer = _PartWriter(save_part, settings.part_size)

    def load_views(digest: str) -> DecodedViews:
        return decode_views(read_image(digest), digest, view_indexes[digest], preprocessing)

    def iter_views() -> Iterator[tuple[ViewKey, Pixels]]:
        shape = (max(map(len, view_indexes.values())), *preprocessing.size)
        digests = list(view_indexes)
        for digest, views in zip(digests, loader.map(load_views, digests, shape), strict=True):
            if isinstance(views, DecodedViews):
                if views.warning:
                    writer.warnings[digest] = views.warning
                yield from zip(((digest, index) for index in view_indexes[digest]), views.pixels, strict=True)
            else:
                errors = changed_files if isinstance(views, SourceFileChangedError) else writer.unreadable
                errors[digest] = str(views)
                progress_bar.update(len(view_indexes[digest]))

    view_count = sum(map(len, view_indexes.values()))
    with create_progress_bar(description, view_count, "images") as progress_bar, closing(writer):
        for view_keys, features in encode_stream(tower, iter_views(), settings.batch_size):
            writer.append(view_keys, features.numpy())
            progress_bar.update(len(view_keys))
    return changed_files


class _PartWriter:
    """Ends parts at batch boundaries, so a resumed run forms the same batches as an uninterrupted one."""

    def __init__(self, save_part: SavePart, part_size: int) -> None:
        self.save_part, self.part_size = save_part, part_size
        self.warnings: dict[str, str] = {}
        """By digest. Decoding runs ahead of encoding, so these span parts."""
        self._reset()

    def _reset(self) -> None:
        self.view_keys: list[ViewKey] = []
        self.features: list[Matrix] = []
        self.unreadable: dict[str, str] = {}
        self.deadline = time.monotonic() + PART_SECONDS

    def append(self, view_keys: list[ViewKey], features: Matrix) -> None:
        self.view_keys += view_keys
        self.features.append(features)
        if len(self.view_keys) >= self.part_size or time.monotonic() > self.deadline:
            self.close()

    def close(self) -> None:
        view_keys, features, unreadable = self.view_keys, self.features, self.unreadable
        self._reset()
        if view_keys or unreadable:
            warnings = {digest: self.warnings[digest] for digest, _ in view_keys if digest in self.warnings}
            self.save_part(
                view_keys, np.concatenate(features or [np.empty((0, 1), np.float32)]), unreadable, warnings
            )
