"""The baselines: open_clip as its documentation shows, and UPL as a plain loop. Prints JSON."""

import argparse
import itertools
import json
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import open_clip
import torch
from huggingface_hub import snapshot_download
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder

from benchmarks.imagenet import CLASS_NAMES, TEMPLATES

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH_SIZE, CONTEXT_LENGTH = 32, 16
SIGLIP2 = "ViT-B-16-SigLIP2"
DINOV2, DINOV2_IMAGE_SIZE = "facebook/dinov2-small", 168  # copied, as importing ovda adds start-up time


def create_loader(images: ImageFolder, batch_size: int, shuffle: bool) -> DataLoader[Any]:
    worker_count = min(os.cpu_count() or 1, 16)
    return DataLoader(
        images, batch_size, shuffle, num_workers=worker_count, pin_memory=DEVICE == "cuda", drop_last=shuffle
    )


class TimedLoader:
    """Yields a loader's batches for `max_seconds`. The rate excludes the first, which starts the workers."""

    def __init__(self, loader: DataLoader[Any], max_seconds: float) -> None:
        self.loader, self.max_seconds = loader, max_seconds
        self.batch_sizes: list[int] = []
        self.times: list[float] = []

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        for pixels, labels in self.loader:
            yield pixels, labels
            self.batch_sizes.append(len(pixels))
            self.times.append(time.monotonic())
            if self.times[-1] - self.times[0] > self.max_seconds:
                break

    def summarize(self) -> dict[str, float]:
        timed_image_count, end_time = sum(self.batch_sizes[1:]), self.times[-1]
        return {
            "images": sum(self.batch_sizes),
            "rate": timed_image_count and timed_image_count / (end_time - self.times[0]),
            "shutdown_seconds": time.monotonic() - end_time,  # spent on prefetched batches
        }


def measure_rate(
    process_batch: Callable[[Tensor], Tensor], images: ImageFolder, max_seconds: float
) -> dict[str, float]:
    timed_loader = TimedLoader(
        create_loader(images, BATCH_SIZE if DEVICE == "cpu" else 128, shuffle=False), max_seconds
    )
    for pixels, _ in timed_loader:
        process_batch(pixels.to(DEVICE)).cpu()
    return timed_loader.summarize()


def measure_clip_benchmark(model: Any, images: ImageFolder, max_seconds: float) -> dict[str, float]:
    """Measure clip_benchmark's loop, with the batch size and worker count of its command."""
    from clip_benchmark.metrics.zeroshot_classification import run_classification, zero_shot_classifier

    classifier = zero_shot_classifier(
        model, open_clip.tokenize, images.classes, ["a photo of a {c}."], DEVICE
    )
    timed_loader = TimedLoader(DataLoader(images, 64, num_workers=4), max_seconds)
    run_classification(model, classifier, timed_loader, DEVICE)
    return timed_loader.summarize()


def load_tokenizer(model_name: str) -> Callable[[list[str]], Tensor]:
    if model_name != SIGLIP2:
        return open_clip.tokenize
    # By name, transformers asks for a config.json that the repository lacks, which fails behind a mirror.
    directory = snapshot_download(f"timm/{SIGLIP2}", allow_patterns="*.json")
    return open_clip.get_tokenizer(f"local-dir:{directory}")


def measure_zero_shot(
    model: Any, model_name: str, images: ImageFolder, max_seconds: float
) -> dict[str, float]:
    tokens = load_tokenizer(model_name)([f"a photo of a {name}." for name in images.classes])
    text = model.encode_text(tokens.to(DEVICE), normalize=True)
    return measure_rate(
        lambda x: (model.encode_image(x, normalize=True) @ text.T).argmax(1), images, max_seconds
    )


def measure_dinov2(directory: str, max_seconds: float) -> dict[str, float]:
    from transformers import AutoModel

    model = AutoModel.from_pretrained(DINOV2).to(DEVICE)
    preprocess = open_clip.image_transform(
        DINOV2_IMAGE_SIZE, False, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    )
    return measure_rate(lambda x: model(x).pooler_output, ImageFolder(directory, preprocess), max_seconds)


def measure_text_rate(model: Any) -> dict[str, float]:
    """Encode one batch for each class, as open_clip does for its zero-shot classifiers."""
    names, templates = CLASS_NAMES[::50], TEMPLATES
    start = time.monotonic()
    for name in names:
        model.encode_text(
            open_clip.tokenize([template.format(name) for template in templates]).to(DEVICE)
        ).cpu()
    prompt_count = len(names) * len(templates)
    return {"prompts": prompt_count, "rate": prompt_count / (time.monotonic() - start)}


def time_upl_step(model: Any, images: ImageFolder, step_count: int) -> dict[str, float]:
    """Train one prompt on the true labels. Every step encodes its images, and 77 tokens for each class."""
    tokens = open_clip.tokenize([f"{'X ' * CONTEXT_LENGTH}{name}." for name in images.classes]).to(DEVICE)
    embeddings = model.token_embedding(tokens)
    context = (0.02 * torch.randn(CONTEXT_LENGTH, embeddings.shape[2], device=DEVICE)).requires_grad_()
    optimizer = torch.optim.SGD([context], lr=0.002, momentum=0.9, weight_decay=5e-4)
    times = []
    for pixels, labels in itertools.islice(create_loader(images, BATCH_SIZE, shuffle=True), step_count + 1):
        with torch.no_grad():
            features = model.encode_image(pixels.to(DEVICE), normalize=True)
        x = torch.cat(
            [embeddings[:, :1], context.expand(len(embeddings), -1, -1), embeddings[:, 1 + CONTEXT_LENGTH :]],
            1,
        )
        x = model.ln_final(model.transformer(x + model.positional_embedding, attn_mask=model.attn_mask))
        text = F.normalize(x[torch.arange(len(x)), tokens.argmax(1)] @ model.text_projection, dim=1)
        loss = F.cross_entropy(model.logit_scale.exp() * features @ text.T, labels.to(DEVICE))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()  # waits for the device
        times.append(time.monotonic())
    return {"step_seconds": (times[-1] - times[0]) / (len(times) - 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=["fp32", "bf16", "clip_benchmark", "upl", "text"])
    parser.add_argument("directory")
    parser.add_argument("model")
    parser.add_argument("--max-seconds", type=float, default=float("inf"))
    parser.add_argument("--steps", type=int, default=8)
    args = parser.parse_args()
    print(json.dumps(run_workload(args)))


def run_workload(args: argparse.Namespace) -> dict[str, float]:
    autocast = torch.autocast(DEVICE, torch.bfloat16, enabled=args.workload != "fp32")
    if args.model == DINOV2:
        with torch.no_grad(), autocast:
            return measure_dinov2(args.directory, args.max_seconds)
    name_and_tag = (SIGLIP2, "webli") if args.model == SIGLIP2 else (f"{args.model}-quickgelu", "openai")
    model, _, preprocess = open_clip.create_model_and_transforms(*name_and_tag, device=DEVICE)
    model.eval()
    if args.workload == "upl":
        crop = transforms.RandomResizedCrop(
            model.visual.image_size, interpolation=transforms.InterpolationMode.BICUBIC
        )
        augment = transforms.Compose([crop, transforms.RandomHorizontalFlip(), preprocess])
        return time_upl_step(model.requires_grad_(False), ImageFolder(args.directory, augment), args.steps)
    if args.workload == "clip_benchmark":
        return measure_clip_benchmark(model, ImageFolder(args.directory, preprocess), args.max_seconds)
    with torch.no_grad(), autocast:
        if args.workload == "text":
            return measure_text_rate(model)
        return measure_zero_shot(model, args.model, ImageFolder(args.directory, preprocess), args.max_seconds)


if __name__ == "__main__":
    main()
