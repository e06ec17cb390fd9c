"""Writes a large data set of 1,000 classes, and caches synthetic features for it. Prints JSON."""

import argparse
import json
from collections.abc import Sequence
from itertools import batched
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.imagenet import CLASS_NAMES
from ovda.encoders.encoder import load_encoder
from ovda.encoders.settings import EncodeSettings
from ovda.io.hashing import hash_bytes
from ovda.methods import DEFAULT_MODEL
from ovda.pipeline.models import pin_spec
from ovda.prompts.templates import DEFAULT_TEMPLATE
from ovda.store.features import add_part
from ovda.store.store import Store

NOISE_NORM = 2.0  # relative to the unit class centroid
MAX_DISTINCT_IMAGES = 1999  # a prime, so that each class gets several distinct images


def main() -> None:
    """File n is an image with n appended, and has class n modulo 1,000. The manifest is set.yaml."""
    parser = argparse.ArgumentParser(description=__doc__)
    for name, argument_type in (("source", Path), ("temp_dir", Path), ("start", int), ("stop", int)):
        parser.add_argument(name, type=argument_type)
    parser.add_argument("--classes", type=int, default=len(CLASS_NAMES))
    args, images = parser.parse_args(), []
    names = CLASS_NAMES[: args.classes]
    contents = [file.read_bytes() for file in sorted(args.source.glob("*/*"))[:MAX_DISTINCT_IMAGES]]
    (directory := args.temp_dir / "images").mkdir(exist_ok=True)
    (args.temp_dir / "set.yaml").write_text(json.dumps({"data": directory.name, "classes": names}))
    for index in range(args.start, args.stop):
        (directory / f"{index}.jpg").write_bytes(data := contents[index % len(contents)] + b"%d" % index)
        images.append((hash_bytes(data), index % len(names)))
    torch.manual_seed(args.start)
    _cache_features(Store(f"{args.temp_dir}/store"), names, sorted(images))
    print(json.dumps({"added": len(images)}))


def _cache_features(store: Store, names: list[str], images: list[tuple[str, int]]) -> None:
    """`images` holds (digest, class index) pairs, sorted by digest."""
    settings, cpu = EncodeSettings(), torch.device("cpu")

    def write_features(key: str, centroids: Tensor, rows: Sequence[tuple[str, int]]) -> None:
        for part in batched(rows, settings.part_size):
            class_centroids = centroids[[label for _, label in part]]
            noisy = F.normalize(
                class_centroids + NOISE_NORM * F.normalize(torch.rand_like(class_centroids) - 0.5, dim=1),
                dim=1,
            )
            add_part(store, f"features/{key}", [(digest, 0) for digest, _ in part], noisy.numpy(), {})

    encoder = load_encoder(DEFAULT_MODEL, cpu)
    pin_spec(store, spec := encoder.build_spec())
    sentences = list(map(DEFAULT_TEMPLATE.format, names))
    write_features(spec.encoder_key, encoder.text_tower.encode_approximately(sentences), images)
    pin_spec(store, spec := load_encoder(settings.vision, cpu).build_spec())
    vision_centroids = torch.randn(
        len(CLASS_NAMES), spec.config["embed_dim"], generator=torch.Generator().manual_seed(0)
    )
    write_features(spec.encoder_key, F.normalize(vision_centroids, dim=1), images)


if __name__ == "__main__":
    main()
