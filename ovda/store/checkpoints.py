"""Saves training state, so that a killed run can resume."""

from collections.abc import Iterable, Iterator

from ovda.io.hashing import generate_unique_name
from ovda.store.records import FileRef, Record
from ovda.store.store import Store


class Checkpoint(Record):
    files: list[FileRef]


class Checkpoints:
    """Stores each checkpoint in chunks, to bound memory use."""

    def __init__(self, store: Store, directory: str, ignore_cache: bool = False) -> None:
        self.store, self.directory, self.ignore_cache = store, directory, ignore_cache
        self._latest_paths: list[str] = []
        """The paths of the latest checkpoint's record and chunks."""

    def load(self) -> Iterator[bytes]:
        """Return the chunks of the newest intact checkpoint, or an empty iterator."""
        for path in [] if self.ignore_cache else self.store.list_records(self.directory):
            checkpoint = self.store.read_record(path, Checkpoint)
            if checkpoint and all(map(self.store.is_intact, checkpoint.files)):
                self._latest_paths = [path, *(file.path for file in checkpoint.files)]
                return map(self.store.read, checkpoint.files)
        return iter(())

    def save(self, chunks: Iterable[bytes]) -> None:
        """Write a checkpoint. The previous one is deleted only after the new record is written."""
        files = [self.store.put(self.directory, "checkpoint.safetensors", chunk) for chunk in chunks]
        path = f"{self.directory}/{generate_unique_name()}.json"
        self.store.write_record(path, Checkpoint(files=files))
        self.discard()
        self._latest_paths = [path, *(file.path for file in files)]

    def discard(self) -> None:
        for path in self._latest_paths:
            self.store.remove(path)
        self._latest_paths = []
