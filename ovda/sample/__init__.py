"""The demo's images: the first 100 of each class in Fashion-MNIST's test set. See NOTICE."""

import posixpath
import tarfile
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from ovda.errors import InputError

DATASET_NAME = "fashion-mnist"
ARCHIVE_PATH = Path(__file__).with_name(f"{DATASET_NAME}.tar.xz")
TUTORIAL_COUNTS = {"Sneaker": 45, "Dress": 35, "Trouser": 30, "Bag": 25, "Sandal": 15}
CREDIT = (
    "Images and true labels: Fashion-MNIST, by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando (MIT)."
)


def unpack_sample(output_directory: Path) -> Path:
    """Extract the sample into `output_directory` unless it is present, and return its directory."""
    sample_directory = output_directory / DATASET_NAME
    if not sample_directory.exists():
        output_directory.mkdir(parents=True, exist_ok=True)
        with (
            TemporaryDirectory(dir=output_directory) as temporary_directory,
            tarfile.open(ARCHIVE_PATH) as archive,
        ):
            archive.extractall(temporary_directory, filter="data")
            Path(temporary_directory, DATASET_NAME).rename(sample_directory)
    return sample_directory


def write_tutorial_images(output_directory: Path) -> int:
    """Write an uneven selection into a new directory, without class directories. Return the image count."""
    if output_directory.exists():
        raise InputError(f"{output_directory} already exists. Give --unlabelled a new directory.")
    output_directory.mkdir(parents=True)
    remaining_counts = Counter(TUTORIAL_COUNTS)
    with tarfile.open(ARCHIVE_PATH) as archive:
        for member in archive:
            directory, name = posixpath.split(member.name)
            if remaining_counts[class_name := posixpath.basename(directory)] > 0:
                remaining_counts[class_name] -= 1
                archive.extract(member.replace(name=name), output_directory, filter="data")
    return sum(TUTORIAL_COUNTS.values())
