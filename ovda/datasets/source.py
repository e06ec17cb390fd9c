"""Lists and reads a directory, an archive or a list of images, local or remote. It never writes to them."""

import posixpath
from collections.abc import Sequence
from operator import itemgetter
from pathlib import Path

from fsspec.implementations.local import LocalFileSystem

from ovda.datasets import shards
from ovda.datasets.archives import Extraction, extract_archive, is_archive
from ovda.datasets.file_types import is_source_image
from ovda.datasets.listing import ABSENT, NOT_A_FILE, Listing, describe_local_file
from ovda.datasets.listing import ImageFile as ImageFile
from ovda.datasets.omissions import OmissionCounts, format_omissions
from ovda.datasets.path_lists import is_path_list, read_path_list, split_common_directory
from ovda.errors import InputError
from ovda.io.filesystems import get_file_fingerprint, open_location, resolve_location
from ovda.io.hashing import hash_bytes
from ovda.io.parallel import map_ordered
from ovda.io.remote import is_http_url
from ovda.io.text_files import read_user_text

LOCAL_READER_COUNT, REMOTE_READER_COUNT = 2, 32  # on small local files, more threads contend for the GIL


class SourceFileChangedError(Exception):
    """The file was deleted or modified after it was listed, or read permission is denied."""


class Source:
    def __init__(self, location: str) -> None:
        self.list_file = location if is_path_list(location) else None
        """The file that lists the images. `location` is then their common directory."""
        self._listed_paths: list[str] = []
        if self.list_file:
            location, self._listed_paths = split_common_directory(read_path_list(location))
        self.location = location
        self._archive = extract_archive(location, is_source_image) if is_archive(location) else None
        self.fs, self.root = open_location(str(self._archive.directory) if self._archive else location)
        self.is_local = isinstance(self.fs, LocalFileSystem)
        self.directory = self.root if self.is_local else location
        """The base directory of image list files."""
        self.labels: dict[str, str] = {}
        """The labels in shards, by path. Set by `list_images`."""
        self.omitted: OmissionCounts = {}
        """The files that `list_images` omitted."""
        self.directories: set[str] = set()
        """The sub-directories that `list_images` found, with or without images."""
        self.read_errors: dict[str, str] = {}
        """By path, why `read` raised `SourceFileChangedError`."""
        self._shards: dict[str, Extraction | None] = {}  # Ray cannot pickle a functools.cache

    @property
    def reader_count(self) -> int:
        return LOCAL_READER_COUNT if self.is_local else REMOTE_READER_COUNT

    @property
    def is_archive(self) -> bool:
        return self._archive is not None

    def get_location(self, path: str) -> str:
        """Return the absolute path or URL of an image. That of an archive's member is in the cache."""
        return posixpath.join(self.directory, path)

    def list_images(self) -> list[ImageFile]:
        """Return the images at any depth, sorted by path."""
        listing = self._list_files()
        if not listing.images:
            self._add_shards(listing)
        self.omitted, self.directories = listing.count_omitted(), listing.directories
        if not listing.images:
            message = (
                f"No images in {self.location}. Give a directory with JPEG, PNG, WebP, HEIC, AVIF, "
                "TIFF, BMP, GIF or PPM files, at any depth."
            )
            raise InputError(" ".join([message, *format_omissions(self.omitted)]))
        return sorted(listing.images, key=itemgetter(0))

    def read(self, path: str) -> bytes:
        """Raise `SourceFileChangedError` if `path` is missing or denied. Other storage errors propagate."""
        try:
            if (shard_match := shards.SHARD_MEMBER_PATH.fullmatch(path)) and (
                shard := self._get_shard(shard_match[1])
            ):
                return (shard.directory / shard_match[2]).read_bytes()
            file = posixpath.join(self.root, path)
            # For a small local file, fsspec's overhead is twice the read time.
            return Path(file).read_bytes() if self.is_local else self.fs.cat_file(file)
        except (FileNotFoundError, PermissionError) as error:
            # Remote storage raises TransientError if access is denied, as credentials may have expired.
            reason = "permission denied" if isinstance(error, PermissionError) else "the file is gone"
            self.read_errors[path] = reason
            raise SourceFileChangedError(reason) from error

    def read_verified(self, digest: str, paths: Sequence[str]) -> bytes:
        """Return the content of the first of `paths` that still matches `digest`."""
        reason = "the file changed or vanished during the run"
        for path in paths:
            try:
                if hash_bytes(data := self.read(path)) == digest:
                    return data
            except SourceFileChangedError as error:
                if isinstance(error.__cause__, PermissionError):
                    reason = str(error)
        raise SourceFileChangedError(reason)

    def _list_files(self) -> Listing:
        if self.list_file:
            return self._list_named_files()
        if not self.is_local and is_http_url(self.location):
            raise InputError(
                f"Cannot list {self.location}: HTTP has no reliable directory listing. Give a URL that ends "
                "in .zip or .tar, or download the images and give their directory."
            )
        if not self.fs.isdir(self.root):
            reason = "is a file, not a directory" if self.fs.exists(self.root) else "does not exist"
            raise InputError(
                f"{self.location} {reason}. Give an image directory, a zip or tar archive, "
                "a .txt or .csv list of images, or a manifest."
            )
        listing = Listing()
        if self.is_local:
            listing.add_directory(self.root)
            listing.add_omitted(self._archive.omitted if self._archive else [])
            return listing
        for name, info in self.fs.find(self.root, detail=True).items():
            path = name.removeprefix(self.root).lstrip("/")
            listing.add_parents(path)
            if is_source_image(path):
                listing.images.append(ImageFile(path, info["size"], get_file_fingerprint(info)))
            elif path and not path.endswith("/"):  # else a directory marker
                listing.add_omitted([(path, None)])
        return listing

    def _list_named_files(self) -> Listing:
        """A listed file counts as an image whatever its name, so that each gets a label or a skip reason."""
        listing = Listing()
        paths = list(dict.fromkeys(self._listed_paths))
        if self.is_local:
            listing.images = [describe_local_file(self.get_location(path), path) for path in paths]
        else:
            listing.images = list(map_ordered(self._describe_remote_file, paths, self.reader_count))
        for path in paths:
            listing.add_parents(path)
        return listing

    def _describe_remote_file(self, path: str) -> ImageFile:
        try:
            info = self.fs.info(posixpath.join(self.root, path))
        except FileNotFoundError:
            return ImageFile(path, 0, ABSENT)
        if info["type"] != "file":
            return ImageFile(path, 0, NOT_A_FILE)
        return ImageFile(path, info["size"] or 0, get_file_fingerprint(info))

    def _add_shards(self, listing: Listing) -> None:
        paths = [path for path in listing.other_files if path.endswith(shards.SUFFIXES)]
        has_names_file = paths and shards.CLASS_NAMES_FILE in listing.other_files and not self._archive
        names_text = (
            read_user_text(resolve_location(shards.CLASS_NAMES_FILE, self.directory), "class list")
            if has_names_file
            else ""
        )
        names = {str(index): name.strip() for index, name in enumerate(names_text.splitlines())}
        used_files = {shards.CLASS_NAMES_FILE} if has_names_file else set()
        for path in paths:
            if shard := self._get_shard(path):
                labels, start_index = shards.read_shard_labels(shard.directory), len(listing.images)
                listing.add_directory(str(shard.directory), f"{path}/")
                listing.add_omitted((f"{path}/{name}", reason) for name, reason in shard.omitted)
                for image in listing.images[start_index:]:
                    used_files.add(path)
                    if label := labels.get(shards.get_sample_key(image.path.removeprefix(f"{path}/"))):
                        self.labels[image.path] = names.get(label, label)
                used_files.add(f"{path}/{shards.LABELS_FILE}")
        listing.other_files = [path for path in listing.other_files if path not in used_files]

    def _get_shard(self, path: str) -> Extraction | None:
        """Return None for a directory that is only named like a shard."""
        if path not in self._shards:
            location = resolve_location(f"./{path}" if self.is_local else path, self.directory)
            is_shard = self.fs.isfile(posixpath.join(self.root, path))
            self._shards[path] = shards.extract_shard(location, is_source_image) if is_shard else None
        return self._shards[path]
