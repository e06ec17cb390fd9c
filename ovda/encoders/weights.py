"""Locates a model's files, and downloads only those that are not cached."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.client import HTTPException
from pathlib import Path
from typing import Any

import httpx2
from huggingface_hub import hf_hub_download, is_offline_mode, try_to_load_from_cache
from huggingface_hub.errors import RemoteEntryNotFoundError, RepositoryNotFoundError, RevisionNotFoundError

from ovda.errors import InputError, OvdaError, TransientError, get_first_line
from ovda.io.hashing import hash_file


@dataclass(frozen=True)
class Weights:
    files: list[Path]
    """The first holds the tensors."""
    revision: str | None = None
    """The hub commit that `files` belong to."""
    options: dict[str, Any] = field(default_factory=dict)
    """Further arguments for the backend's `build_network`."""

    def compute_digest(self) -> str:
        return "+".join(map(hash_file, self.files))

    def get_file_versions(self) -> tuple[int, ...]:
        """Return the ctime of each weight and config file."""
        return tuple(file.stat().st_ctime_ns for file in [*self.files, *self.files[0].parent.glob("*.json")])


def find_cached_revision(latest: Weights, weights_digest: str) -> str | None:
    """Return the commit, among those cached for the model of `latest`, that has `weights_digest`."""
    if not latest.revision:
        return None
    # The cache links each snapshot's weights to a blob that is named by its SHA-256.
    candidates = [latest.files[0], *latest.files[0].parent.parent.glob(f"*/{latest.files[0].name}")]
    matches = (file.parent.name for file in candidates if weights_digest.startswith(file.resolve().name))
    return next(matches, None)


@contextmanager
def translate_download_errors(name: str) -> Iterator[None]:
    """Raise a network failure as `TransientError`, which is retried. httpx2's errors are not `OSError`."""
    try:
        yield
    except (OSError, httpx2.HTTPError, HTTPException) as error:
        reason = get_first_line(error) or type(error).__name__
        raise (OvdaError if is_offline_mode() else TransientError)(
            f"The model {name} is not on this machine and did not download: {reason}"
        ) from error


def fetch_hub_file(name: str, repository: str, filenames: tuple[str, ...], revision: str | None) -> Path:
    """Return the path of the first of `filenames` that is cached, or else of the first on the hub."""
    for filename in filenames:
        if isinstance(cached := try_to_load_from_cache(repository, filename, revision=revision), str):
            return Path(cached)
    for filename in filenames:
        with translate_download_errors(name):
            try:
                return Path(hf_hub_download(repository, filename, revision=revision))
            except RemoteEntryNotFoundError:
                continue
            except RevisionNotFoundError as error:
                raise InputError(
                    f"The hub has no revision {revision} of {repository}, for the model {name}."
                ) from error
            except RepositoryNotFoundError:
                break
    raise InputError(
        f"Unknown model {name!r}: the hub offers no {filenames[0]} in {repository}. "
        "Check the name, and for a private model, your Hugging Face login."
    )
