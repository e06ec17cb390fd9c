"""The cases of accuracy suites, on cached features.

A suite is a directory. `figures.csv` has a row for each case: `set`, `mix`, `template`, `images`, then the
top-1 % of other methods, of which the first is the baseline. `images/SET.csv` has each image's `path`, whose
parent directory is its class, and the `mixes` that contain it.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl
import torch
from torch import Tensor

from ovda.datasets.class_names import format_prompt_name
from ovda.encoders.encoder import LOGIT_SCALE, Encoder, load_encoder
from ovda.encoders.settings import EncodeSettings
from ovda.encoders.stream import encode_stream
from ovda.images.transforms import decode_views
from ovda.labeling.consensus.ood import Vocabulary
from ovda.labeling.consensus.transductive import ImageSet
from ovda.methods import DEFAULT_MODEL
from ovda.prompts.templates import DEFAULT_TEMPLATE
from ovda.prompts.vocabulary import encode_vocabulary

CPU = torch.device("cpu")


@dataclass(frozen=True, eq=False)
class Case:
    suite: str
    dataset: str
    mix: str
    figures: dict[str, float]
    labels: Tensor
    encoder_features: list[Tensor]
    """Of the image-text model, then of the vision-only model."""
    wordings: list[Tensor]
    vocabulary: Vocabulary

    def build_image_set(self, background_index: int | None = None) -> ImageSet:
        features = torch.cat(self.encoder_features, 1)
        return ImageSet(
            len(features), features.__getitem__, self.wordings, self.vocabulary, (), background_index
        )

    def compute_zero_shot_logits(self) -> Tensor:
        return self.encoder_features[0] @ self.wordings[0].T

    def compute_accuracy(self, labels: Tensor) -> float:
        return 100 * float((labels == self.labels).float().mean())

    def select_rows(self, rows: Tensor) -> Case:
        return replace(
            self,
            labels=self.labels[rows],
            encoder_features=[features[rows] for features in self.encoder_features],
        )


def add_suite_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("suites", nargs="+", type=Path, help="suite directories")
    parser.add_argument("--data", type=Path, required=True, help="has a directory of images for each set")
    parser.add_argument("--cache", type=Path, required=True, help="a directory for the features")
    parser.add_argument("--model", default=DEFAULT_MODEL)


def iter_cases(args: argparse.Namespace, only_mix: str | None = None) -> Iterator[Case]:
    for suite in args.suites:
        figures = pl.read_csv(suite / "figures.csv")
        figures = figures.filter(mix=only_mix) if only_mix else figures
        for (dataset, template), rows in figures.group_by("set", "template", maintain_order=True):
            images = pl.read_csv(suite / "images" / f"{dataset}.csv")
            paths = [args.data / dataset / path for path in images["path"]]
            whole_set = _load_dataset(suite.name, dataset, paths, template or DEFAULT_TEMPLATE, args)
            for row in rows.drop("set", "template", "images").iter_rows(named=True):
                is_member = images["mixes"].str.split(" ").list.contains(mix := row.pop("mix"))
                yield replace(whole_set.select_rows(torch.tensor(is_member.to_list())), mix=mix, figures=row)


def _load_dataset(
    suite: str, dataset: str, paths: list[Path], template: str, args: argparse.Namespace
) -> Case:
    def load_cached[T](model: str, name: str, compute: Callable[[Encoder], T]) -> T:
        if not (file := args.cache / Path(model).name / f"{name}.pt").exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            torch.save(compute(load_encoder(model, CPU)), file)
        return torch.load(file)

    def encode_images(encoder: Encoder) -> Tensor:
        views = (
            (path, decode_views(path.read_bytes(), "", [0], encoder.preprocessing).pixels[0])
            for path in paths
        )
        tower = encoder.get_image_tower(encoder.build_spec().precision)
        return torch.cat([features for _, features in encode_stream(tower, views)])

    def encode_wordings(encoder: Encoder) -> list[Tensor]:
        names = list(map(format_prompt_name, class_names))
        prompts = [template.replace("{}", name) for name in names]
        return [
            LOGIT_SCALE * encoder.text_tower.encode(prompts),
            LOGIT_SCALE * encoder.text_tower.encode_approximately(names),
        ]

    def encode_words(encoder: Encoder) -> tuple[list[str], Tensor]:
        table = encode_vocabulary(encoder)
        return table["word"].to_list(), torch.tensor(table["names"].to_numpy())

    class_names = sorted({path.parent.name for path in paths})
    return Case(
        suite,
        dataset,
        "",
        {},
        torch.tensor([class_names.index(path.parent.name) for path in paths]),
        [load_cached(model, dataset, encode_images) for model in (args.model, EncodeSettings().vision)],
        load_cached(args.model, f"{dataset}-text", encode_wordings),
        Vocabulary(*load_cached(args.model, "vocabulary", encode_words)),
    )
