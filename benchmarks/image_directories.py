"""Image directories of any size, generated from a few real images."""

from collections.abc import Callable
from io import BytesIO
from itertools import cycle, zip_longest
from pathlib import Path

import numpy as np
from PIL import Image

PHONE_SIZE, PHONE_PHOTO_COUNT = (4000, 3000), 20


def repeat_images(
    directory: Path,
    count: int,
    target: Path,
    read: Callable[[Path], bytes] = Path.read_bytes,
    max_distinct: int = 0,
) -> Path:
    """Write `count` images to class directories in `target`, cycling through at most `max_distinct` files."""
    files = [file for row in zip_longest(*_list_files_by_class(directory)) for file in row if file][
        : max_distinct or count
    ]
    for index, (file, content) in zip(range(count), cycle((file, read(file)) for file in files)):
        _write_image(target / file.parent.name, index, file.suffix, content)
    return target


def write_classes(directory: Path, class_count: int, images_per_class: int, target: Path) -> Path:
    """Write `class_count` classes of `images_per_class` images. Repeated class names get a numeric suffix."""
    files_by_class = _list_files_by_class(directory)
    for class_index, files in zip(range(class_count), cycle(files_by_class)):
        name = f"{files[0].parent.name} {class_index // len(files_by_class) or ''}".strip()
        for index, file in zip(
            range(class_index * images_per_class, (class_index + 1) * images_per_class), cycle(files)
        ):
            _write_image(target / name, index, file.suffix, file.read_bytes())
    return target


def _list_files_by_class(directory: Path) -> list[list[Path]]:
    return [sorted(path.iterdir()) for path in sorted(directory.iterdir()) if path.is_dir()]


def _write_image(directory: Path, index: int, suffix: str, content: bytes) -> None:
    """Append `index` to the image's bytes, which gives each file a distinct digest."""
    directory.mkdir(parents=True, exist_ok=True)
    (directory / f"{index}{suffix}").write_bytes(content + b"%d" % index)


def convert_to_phone_photo(file: Path) -> bytes:
    """Return a 12 MP JPEG. Noise raises its size to a phone's 3 MB, which determines the decoding cost."""
    pixels = np.asarray(Image.open(file).convert("RGB").resize(PHONE_SIZE), np.int16)
    noise = np.random.default_rng(0).integers(-8, 9, (*pixels.shape[:2], 1), np.int16)
    buffer = BytesIO()
    Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8)).save(buffer, "JPEG", quality=90)
    return buffer.getvalue()
