"""Classifies the files and directories of a source by name."""

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif", ".hif", ".mpo", ".apng"),
    *(".bmp", ".gif", ".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".pnm"),
)
IGNORED_DIRECTORIES = frozenset(
    {
        *("__macosx", "network trash folder", "temporary items", "lost+found"),  # macOS and Linux
        *("$recycle.bin", "recycler", "system volume information", "found.000"),  # Windows
        *("@eadir", "#recycle", "#snapshot", "@sharebin", "@sharesnap", "@tmp", "@synoresource"),  # Synology
        *("@recycle", "@recently-snapshot", "@__thumb", "@transcode"),  # QNAP
        "~snapshot",  # NetApp
    }
)


def is_image_name(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def is_ignored_name(name: str) -> bool:
    return name.startswith(".") or name.lower() in IGNORED_DIRECTORIES


def is_source_image(path: str) -> bool:
    return is_image_name(path) and not any(map(is_ignored_name, path.split("/")))
