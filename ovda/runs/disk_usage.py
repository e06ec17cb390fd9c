"""File counts and sizes of a store, by directory."""

from collections.abc import Container, Mapping
from dataclasses import dataclass

from ovda.store.store import Store


@dataclass
class DirectoryUsage:
    """The field names are keys of `ovda gc --json`."""

    files: int = 0
    bytes: int = 0
    removed_files: int = 0
    removed_bytes: int = 0


def list_file_sizes(store: Store) -> dict[str, int]:
    """Return the size in bytes of each file in `store`, by relative path."""
    store.fs.invalidate_cache()
    entries = store.fs.find(store.root, detail=True)
    return {path.removeprefix(store.root).lstrip("/"): info["size"] for path, info in entries.items()}


def summarize_disk_usage(
    sizes: Mapping[str, int], removed_paths: Container[str]
) -> dict[str, DirectoryUsage]:
    """Return the totals of each top-level directory, with `stages/` split by stage."""
    usage_by_directory: dict[str, DirectoryUsage] = {}
    for path, size in sorted(sizes.items()):
        directory = "/".join(path.split("/")[:-1][: 2 if path.startswith("stages/") else 1]) or "."
        usage = usage_by_directory.setdefault(directory, DirectoryUsage())
        usage.files += 1
        usage.bytes += size
        if path in removed_paths:
            usage.removed_files += 1
            usage.removed_bytes += size
    return usage_by_directory
