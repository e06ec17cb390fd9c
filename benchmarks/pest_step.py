"""One PEST step at batch size 64, views included, against a plain loop in fp32 and bf16 autocast."""

import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.common import create_parser, describe_hardware, resolve_image_directory, time_module
from ovda.classifier.scores import Scorer
from ovda.datasets.source import Source
from ovda.encoders.encoder import load_encoder
from ovda.encoders.extraction import create_image_loader
from ovda.encoders.hardware import has_fast_bf16, select_device
from ovda.encoders.settings import HardwareSettings
from ovda.learners.self_training.data import EncoderTrainingData
from ovda.learners.self_training.pest import Pest
from ovda.learners.self_training.trainer import Trainer
from ovda.store.checkpoints import Checkpoints
from ovda.store.store import Store


def time_pest_step(directory: Path, model_name: str, step_count: int, temp_dir: str) -> float:
    """Like the baseline, it initialises the centroids from the text features and excludes the first step."""
    encoder = load_encoder(model_name, select_device("auto"))
    source, pest = Source(str(directory.absolute())), Pest(views=1)  # as in the baseline
    paths = [entry.path for entry in source.list_images()]
    text_embeddings = encoder.text_tower.encode(
        [f"a photo of a {path.name}." for path in directory.iterdir() if path.is_dir()]
    )
    data = EncoderTrainingData(
        digests=paths,
        read_image=source.read,
        features=text_embeddings,
        initial_labels=torch.zeros(len(paths), dtype=torch.long),
        template_embeddings=text_embeddings,
        prompt_scorer=Scorer(text_embeddings[None], encoder.logit_scale),
        encoder=encoder,
        seed=0,
        mixed_precision=has_fast_bf16(encoder.device),
        loader=create_image_loader(source, HardwareSettings()),
        checkpoints=Checkpoints(Store(temp_dir), "checkpoints"),
    )
    trainer, times = Trainer(pest, data), []
    trainer.buffers["centroids"] = text_embeddings.to(encoder.device)
    batches = torch.randperm(len(paths))[: (step_count + 2) * pest.batch_size].split(pest.batch_size)
    loaded_batches = trainer.load_batches(batches, pest.get_view_kinds(), 0)
    for batch in islice(loaded_batches, step_count + 1):
        trainer.train_step(batch, pest.learning_rate)
        times.append(time.monotonic())
    return (times[-1] - times[0]) / (len(times) - 1)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--steps", type=int, default=2)
    args = parser.parse_args()
    with TemporaryDirectory() as temp_dir:
        directory = resolve_image_directory(args.directory, temp_dir)
        our_seconds = time_pest_step(directory, args.model, args.steps, temp_dir)
        print(
            f"\nA PEST step with {args.model} on {describe_hardware()}\n{'ovda':20} {our_seconds:6.3f} s",
            flush=True,
        )
        baselines = {"plain fp32": "fp32", "plain bf16 autocast": "bf16"}
        for name, precision in baselines.items():
            if precision == "bf16" and not has_fast_bf16(select_device("auto")):
                continue  # emulated, it would take many minutes
            baseline = time_module(
                "benchmarks.stock_pest", precision, directory, args.model, args.steps
            ).output
            seconds = baseline["step_seconds"]
            print(f"{name:20} {seconds:6.3f} s   our ratio {seconds / our_seconds:.2f}x", flush=True)


if __name__ == "__main__":
    main()
