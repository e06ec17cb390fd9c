"""A share of the images that a step encodes, with all that another machine needs to do so."""

from functools import partial
from itertools import batched

from pydantic import BaseModel

from ovda.datasets.source import Source
from ovda.encoders.settings import HardwareSettings
from ovda.encoders.spec import ModelSpec
from ovda.store.features import add_part
from ovda.store.records import FileRef
from ovda.store.store import Store


class EncodeShard(BaseModel, frozen=True):
    title: str
    store: str
    bank_directory: str
    source: str
    hardware: HardwareSettings
    spec: ModelSpec
    tuned_classifier: FileRef | None
    """A classifier whose trained encoder replaces the model's."""
    views: dict[str, list[int]]
    """The view indexes to encode, by digest."""
    paths: dict[str, list[str]]
    """By digest."""

    def split(self) -> list[EncodeShard]:
        """Return one shard for each feature part."""
        image_count = max(1, self.hardware.part_size // max(map(len, self.views.values())))
        return [
            self.model_copy(
                update={
                    "views": {digest: self.views[digest] for digest in digests},
                    "paths": {digest: self.paths[digest] for digest in digests},
                }
            )
            for digests in batched(self.views, image_count)
        ]

    def encode(self, source: Source | None = None) -> dict[str, str]:
        """Add parts to the feature bank. Returns, by digest, why a file could not be fetched."""
        from ovda.classifier.classifier import Classifier
        from ovda.encoders.encoder import load_pinned_encoder
        from ovda.encoders.extraction import create_image_loader, extract_features
        from ovda.encoders.hardware import select_device

        store, opened_source = Store(self.store), source or Source(self.source)
        device = select_device(self.hardware.device)
        if self.tuned_classifier:
            tower = Classifier.from_bytes(store.read(self.tuned_classifier)).get_image_tower(
                device, self.spec.precision
            )
        else:
            tower = load_pinned_encoder(self.spec, device).get_image_tower(self.spec.precision)
        return extract_features(
            partial(add_part, store, self.bank_directory),
            tower,
            self.spec.preprocessing,
            self.views,
            lambda digest: opened_source.read_verified(digest, self.paths[digest]),
            create_image_loader(opened_source, self.hardware),
            self.hardware,
            self.title,
        )
