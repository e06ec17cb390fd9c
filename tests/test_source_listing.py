"""Every file of a source is listed or counted as omitted, and directory names are classified."""

import errno
import io
import os
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fsspec
import pytest

from ovda.datasets.index import build_index_table, compute_digests
from ovda.errors import InputError, TransientError
from ovda.pipeline.request import Request, open_store
from ovda.pipeline.resolution import resolve_run

IMAGES = ["cat/1.jpg", "dog/2.jpg"]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ovda.datasets.archives.user_cache_path", lambda name: tmp_path / "cache")


def create_files(*paths):
    for path in paths:
        Path("s", path).parent.mkdir(parents=True, exist_ok=True)
        Path("s", path).write_bytes(os.fsencode(path))


def resolve_dataset(source="s", **options):
    return resolve_run(Request(source=source, **options)).dataset


def resolve_manifest(text):
    Path("m.yaml").write_text(f"data: s\n{text}")
    return resolve_dataset("m.yaml")


def build_zip(paths):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for path in paths:
            archive.writestr(path, path)
    return buffer.getvalue()


def get_paths(dataset, split="all"):
    return [file.path for file in dataset.files[split]]


def get_notices(dataset):
    return "\n".join(dataset.notices)


def hash_images(dataset):
    return compute_digests(open_store(None), dataset.source, dataset.all_files, ignore_cache=False)


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train/{}", "valid/{}"),
        ("Training/{}", "TESTING/{}"),
        ("data/train/{}", "data/val/{}"),
        ("train_set/{}", "validation_set/{}"),
        ("seg_train/seg_train/{}", "seg_test/seg_test/{}"),
        ("{}/train", "{}/test"),
    ],
)
def test_split_directories_are_not_classes(train, test):
    expected = {
        split: {f"{template.format(name)}/1.jpg": name for name in ("bus", "train")}
        for split, template in (("train", train), ("test", test))
    }
    create_files(*expected["train"], *expected["test"], "preview.png")
    dataset = resolve_dataset()
    assert dataset.classes.names == ["bus", "train"]
    assert {
        split: {path: dataset.true_labels[path] for path in get_paths(dataset, split)}
        for split in dataset.files
    } == expected


def test_splits_without_train_are_all_labelled():
    create_files("val/cat/1.jpg", "val/dog/2.jpg", "test/cat/3.jpg")
    dataset = resolve_dataset()
    assert (dataset.classes.names, len(get_paths(dataset)), len(dataset.true_labels)) == (
        ["cat", "dog"],
        3,
        3,
    )


def test_split_names_with_a_minority_of_images_are_ignored():
    create_files(*(f"photos/{index}.jpg" for index in range(3)), "ml/train/1.jpg", "ml/test/2.jpg")
    assert len(get_paths(resolve_dataset(classes="a,b"))) == 5


@pytest.mark.parametrize(
    "names",
    [
        ("2024-01-05", "2024-01-06"),
        ("2025", "2026"),
        ("cat", "20240105"),
        ("05.01.2024 Rome", "06.01.2024 Pisa"),
        ("Jan 2024", "Feb 2024"),
        ("100APPLE", "101APPLE"),
        ("DCIM", "Pictures"),
        ("n01440764", "n01443537"),
        ("cat", "123e4567-e89b-12d3-a456-426614174000"),
        ("d41d8cd98f00b204e9800998ecf8427e", "900150983cd24fb0d6963f7d28e17f72"),
        ("batch_1", "batch_2"),
        ("cat", "dog", "test"),
        ("train", "unlabeled"),
    ],
    ids=str,
)
def test_non_class_directories_are_rejected(names):
    create_files(*(f"{name}/1.jpg" for name in names))
    with pytest.raises(InputError, match=r"named like .* --classes"):
        resolve_dataset()
    assert len(resolve_dataset(classes="a,b").all_files) == len(names)


@pytest.mark.parametrize(
    "names",
    [("007", "2000", "7"), ("bus", "train"), ("invalid", "valid"), ("2012 Acura RL", "737-200", "may")],
)
def test_class_names_and_their_origin_are_reported(names):
    create_files(*(f"{name}/1.jpg" for name in names))
    assert f"from the directory names: {', '.join(map(repr, names))}." in get_notices(resolve_dataset())
    assert "2 classes, from --classes: 'a', 'b'." in resolve_dataset(classes="a,b").notices


@pytest.mark.parametrize(
    "name", ["@Recycle", "@Recently-Snapshot", "$Recycle.Bin", "@EADIR", "#snapshot", ".old"]
)
def test_system_directories_are_ignored_and_counted(name):
    create_files(*IMAGES, f"{name}/cat/3.jpg", f"cat/{name}/4.jpg")
    dataset = resolve_dataset()
    assert (get_paths(dataset), dataset.classes.names) == (IMAGES, ["cat", "dog"])
    assert f"system directories are not used: {name} (2)." in get_notices(dataset)


@pytest.mark.parametrize("kind", ["directory", "zip", "remote"])
def test_other_files_are_counted(kind, tmp_path):
    paths = [*IMAGES, "cat/3.DNG", "cat/4.dng", "5.mp4", "cat/.6.jpg", "@Recycle/7.jpg"]
    create_files(*paths)
    source = {"directory": "s", "zip": "s.zip", "remote": f"memory://{tmp_path.name}"}[kind]
    Path("s.zip").write_bytes(build_zip(f"top/{path}" for path in paths))
    fsspec.filesystem("memory").pipe({f"{tmp_path.name}/{path}": b"" for path in paths})
    for dataset in (
        resolve_dataset(source),
        resolve_dataset(source),
    ):  # the second uses the cached extraction
        assert ".dng (2), .mp4 (1); 3 in total" in get_notices(dataset)
        assert dataset.omitted == {
            "unsupported_extension": {".dng": 2, ".mp4": 1},
            "hidden_file": {".jpg": 1},
            "ignored_directory": {"@Recycle": 1},
        }


def test_links_and_duplicates_in_a_tar_are_counted():
    link = tarfile.TarInfo("cat/link.jpg")
    link.type, link.linkname = tarfile.SYMTYPE, "1.jpg"
    with tarfile.open("s.tar", "w") as archive:
        for member in (*map(tarfile.TarInfo, [*IMAGES, IMAGES[0]]), link):
            archive.addfile(member)
    notices = get_notices(resolve_dataset("s.tar"))
    assert "links in archives, are not used: .jpg (1)" in notices
    assert "only one is used: .jpg (1)" in notices


def test_images_without_a_label_or_a_true_label_are_counted():
    create_files(
        *(f"{split}/{path}" for split in ("train", "val", "test") for path in IMAGES), "test/dgo/3.jpg"
    )
    notices = get_notices(resolve_dataset(classes="cat,dog"))
    assert "get no label: train (2)." in notices
    assert "outside the two splits are not used: val (2)." in notices
    assert "matches no class: dgo (1)." in notices
    assert "--sample are not used: test (1)." in get_notices(resolve_dataset(sample=2))


@pytest.mark.parametrize(
    "pattern", ["./misc/été", "MISC/Été/", "misc\\été", "misc/e\u0301te\u0301", "./Misc/É*"]
)
def test_exclude_patterns_are_normalized(pattern):
    create_files(*IMAGES, "misc/été/3.jpg")
    dataset = resolve_manifest(f"exclude: ['{pattern}']")
    assert get_paths(dataset) == IMAGES
    assert f"`exclude` matches are not used: {pattern} (1)." in get_notices(dataset)


def test_split_directories_are_normalized():
    create_files("Fit/1.jpg", "a/check/2.jpg")
    dataset = resolve_manifest("classes: [a, b]\nsplits: {train: ./fit, test: 'a\\Check'}")
    assert (get_paths(dataset, "train"), get_paths(dataset, "test")) == (["Fit/1.jpg"], ["a/check/2.jpg"])


@pytest.mark.parametrize("text", ["exclude: [unsroted]", "splits: {train: [cat, unsroted], test: dog}"])
def test_unmatched_directory_is_rejected(text):
    create_files(*IMAGES, "unsorted/3.jpg")
    with pytest.raises(InputError, match="Did you mean 'unsorted'"):
        resolve_manifest(text)


def test_exclude_accepts_a_directory_without_images():
    create_files(*IMAGES, "notes/a.txt")
    assert get_paths(resolve_manifest("exclude: [notes]")) == IMAGES


def inject_error(monkeypatch, owner, function_name, suffix, code):
    """File modes do not restrict root, so the error is injected."""
    original = getattr(owner, function_name)

    def raise_error(path):
        if str(path).endswith(suffix):
            raise OSError(code, os.strerror(code))
        return original(path)

    monkeypatch.setattr(owner, function_name, raise_error)


def test_unreadable_paths_are_skipped_until_readable(monkeypatch):
    create_files(*IMAGES, "cat/locked.jpg", "cat/private/3.jpg")
    with monkeypatch.context() as patch:
        inject_error(patch, os, "scandir", "private", errno.EACCES)
        inject_error(patch, Path, "read_bytes", "locked.jpg", errno.EACCES)
        dataset = resolve_dataset()
        table = build_index_table(dataset.files, hash_images(dataset), dataset.source.read_errors).drop_nulls(
            "skipped"
        )
    assert table.select("path", "skipped").rows() == [("cat/locked.jpg", "permission denied")]
    assert "without read permission are skipped: cat/private" in get_notices(dataset)
    assert len(hash_images(resolve_dataset())) == 4


@pytest.mark.parametrize(("owner", "name", "suffix"), [(os, "scandir", "cat"), (Path, "read_bytes", "1.jpg")])
def test_io_error_propagates(owner, name, suffix, monkeypatch):
    create_files(*IMAGES)
    inject_error(monkeypatch, owner, name, suffix, errno.EIO)
    with pytest.raises(OSError, match="Input/output error"):
        hash_images(resolve_dataset())


def test_non_utf8_names_are_skipped():
    create_files(*IMAGES, os.fsdecode(b"caf\xe9/3.jpg"), os.fsdecode(b"old/\xe9.jpg"))
    dataset = resolve_manifest("exclude: [old]")
    assert (dataset.classes.names, list(hash_images(dataset))) == (["cat", "dog"], IMAGES)
    assert dataset.all_files[0].path == "caf\\xe9/3.jpg"
    assert "not valid UTF-8" in dataset.all_files[0].skip_reason


@pytest.mark.parametrize("encoding", ["cp437", "utf-8"])
def test_zip_names_without_utf8_flag_are_decoded(encoding):
    name = "café".encode(encoding)
    placeholder = "X" * len(name)
    Path("s.zip").write_bytes(build_zip(IMAGES[:1]))
    with zipfile.ZipFile("s.zip", "a") as archive:
        archive.writestr(f"{placeholder}/2.jpg", "")
    Path("s.zip").write_bytes(Path("s.zip").read_bytes().replace(placeholder.encode(), name))
    assert resolve_dataset("s.zip").classes.names == ["café", "cat"]


class ArchiveHandler(BaseHTTPRequestHandler):
    """Serves one zip file at every path, without range requests."""

    def do_HEAD(self):
        self.send_response(self.server.status_code)
        for name, value in (self.server.headers | {"Content-Length": len(self.server.body)}).items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.server.download_count += 1
        self.do_HEAD()
        self.wfile.write(self.server.body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def http_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), ArchiveHandler) as server:
        server.status_code, server.headers, server.download_count = 200, {}, 0
        server.body, server.url = build_zip(IMAGES), f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("header", ["ETag", "Last-Modified"])
def test_http_archive_is_downloaded_once_per_version(header, http_server):
    url, http_server.headers = f"{http_server.url}/s.zip", {header: "1"}
    assert [get_paths(resolve_dataset(url)) for _ in range(2)] == [IMAGES, IMAGES]
    assert http_server.download_count == 1
    http_server.headers = {header: "2"}
    assert (get_paths(resolve_dataset(url)), http_server.download_count) == (IMAGES, 2)


@pytest.mark.parametrize(
    ("path", "status_code", "error", "message"),
    [
        ("photos/", 200, InputError, "HTTP has no reliable directory listing"),
        ("s.zip", 200, InputError, "neither an ETag nor a modification time"),
        ("s.zip", 404, InputError, "does not exist"),
        ("s.zip", 503, TransientError, "503"),
    ],
)
def test_unusable_http_source_is_rejected(path, status_code, error, message, http_server):
    http_server.status_code = status_code
    with pytest.raises(error, match=message):
        resolve_dataset(f"{http_server.url}/{path}")
