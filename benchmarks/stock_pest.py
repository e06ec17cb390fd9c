"""The baseline for a PEST step: the same views, passes and updates in plain PyTorch. Prints JSON."""

import argparse
import copy
import itertools
import json
import time

import open_clip
import torch
from torch.nn import functional as F
from torchvision import transforms
from torchvision.datasets import ImageFolder

from benchmarks.stock import DEVICE, create_loader

BATCH_SIZE, MOMENTUM = 64, 0.99


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("precision", choices=["fp32", "bf16"])
    parser.add_argument("directory")
    parser.add_argument("model")
    parser.add_argument("steps", type=int)
    args = parser.parse_args()
    model, _, plain_transform = open_clip.create_model_and_transforms(
        f"{args.model}-quickgelu", "openai", device=DEVICE
    )
    crop = transforms.RandomResizedCrop(
        model.visual.image_size, (0.3, 1), interpolation=transforms.InterpolationMode.BICUBIC
    )
    strong_transform = transforms.Compose(
        [crop, transforms.RandomHorizontalFlip(), transforms.RandAugment(), plain_transform]
    )
    images = ImageFolder(args.directory, lambda image: (plain_transform(image), strong_transform(image)))
    student = model.eval().visual
    teacher = copy.deepcopy(student).requires_grad_(False)
    optimizer = torch.optim.AdamW(student.parameters(), lr=1e-5, weight_decay=0.05)
    with torch.no_grad():
        tokens = open_clip.tokenize([f"a photo of a {name}." for name in images.classes])
        text_embeddings = model.encode_text(tokens.to(DEVICE), normalize=True)
    centroids, times = text_embeddings.clone(), []

    for views, _ in itertools.islice(create_loader(images, BATCH_SIZE, shuffle=True), args.steps + 1):
        centre, augmented = (view.to(DEVICE) for view in views)
        with torch.autocast(DEVICE, torch.bfloat16, enabled=args.precision == "bf16"):
            with torch.no_grad():
                features = F.normalize(torch.cat([teacher(centre), teacher(augmented)]).float())
                nearest = (features @ text_embeddings.T).argmax(1)
                for label in nearest.unique():
                    centroids[label].lerp_(
                        F.normalize(features[nearest == label].mean(0), dim=0), 1 - MOMENTUM
                    )
                labels = (
                    (features[:BATCH_SIZE] @ text_embeddings.T) * (features[:BATCH_SIZE] @ centroids.T)
                ).argmax(1)
            loss = F.cross_entropy(100 * F.normalize(student(augmented)) @ text_embeddings.T, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        with torch.no_grad():
            for teacher_weight, student_weight in zip(
                teacher.parameters(), student.parameters(), strict=True
            ):
                teacher_weight.lerp_(student_weight, 1 - MOMENTUM)
        loss.item()  # waits for the device
        times.append(time.monotonic())
    print(json.dumps({"step_seconds": (times[-1] - times[0]) / (len(times) - 1)}))


if __name__ == "__main__":
    main()
