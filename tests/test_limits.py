"""Arbitrary file contents give a result or `InputError`, and oversized input is rejected cheaply."""

import json
import os
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from ovda.encoders.backend import find_backend
from ovda.errors import InputError
from ovda.io import limits
from ovda.io.hashing import compute_cache_key
from ovda.pipeline.plan import build_plan
from ovda.pipeline.request import Request
from ovda.pipeline.resolution import resolve_run

WORDS = [
    *("a", "b", "Bag", "name", "label", "path", "digest", "selected", "Bag/1.png", "../x", "007"),
    *("~", "*", "=", "-", "é", "null", "[]", "{}", "", "x://[", "\0"),
]
PUNCTUATION = [*",;\t\n\"' :#&!|>[]{}\\", "\r\n", "\ufeff", ": ", "- ", "? ", "%YAML "]
FILE_CONTENTS = st.lists(st.sampled_from(WORDS + PUNCTUATION), max_size=25).map("".join).map(
    str.encode
) | st.binary(max_size=30)
KEYS = st.sampled_from(
    [
        *("classes", "templates", "splits", "train", "test", "name", "wording", "settings", "labels"),
        *("prompts", "encode", "source", "k", "vision", "llm", "model", "teachers", "seed", "schedule"),
        *("cron", "background", "corrections", "truth", "method"),
    ]
)
VALUES = st.recursive(
    st.sampled_from(WORDS),
    lambda children: st.lists(children, max_size=3) | st.dictionaries(KEYS, children, max_size=2),
    max_leaves=5,
)
fuzz_settings = settings(max_examples=250, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture(autouse=True)
def source_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("Bag", "b"):
        Path("s", name).mkdir(parents=True)
        Path("s", name, "1.png").write_text(name)


@fuzz_settings
@given(
    FILE_CONTENTS,
    st.sampled_from(["m.yaml", "classes.txt", "classes.csv", "corrections.csv", "truth.parquet"]),
    st.booleans(),
)
def test_arbitrary_file_raises_only_input_error(content, name, has_header):
    Path(name).write_bytes(
        {"m.yaml": b"data: s\nclasses: "}.get(name, b"path,label\n") * has_header + content
    )
    options = {"source": name} if name == "m.yaml" else {"source": "s", Path(name).stem: name}
    with suppress(InputError):
        assert build_plan(resolve_run(Request(**options)))[-1].stage.name == "evaluate"


@fuzz_settings
@given(st.dictionaries(KEYS, VALUES, max_size=2))
def test_arbitrary_manifest_raises_only_input_error(fields):
    Path("m.yaml").write_text(json.dumps({"data": "s"} | fields))
    with suppress(InputError):
        assert build_plan(resolve_run(Request(source="m.yaml")))[-1].stage.name == "evaluate"


@given(VALUES, VALUES)
def test_keys_are_equal_only_for_equal_values(first, second):
    assert (compute_cache_key(first) == compute_cache_key(second)) == (first == second)
    assert compute_cache_key({"a": first, "b": second}) == compute_cache_key({"b": second, "a": first})


def create_sparse_file(name, size):
    with open(name, "wb") as file:
        file.truncate(size)


def create_zip_bomb():
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a.png", b"")
        archive.filelist[0].file_size = 2 * 10**9


EXPONENTIAL_ALIASES = "data: s\nsettings:\n  k0: &k0 [a]\n" + "".join(
    f"  k{index + 1}: &k{index + 1} [*k{index}, *k{index}]\n" for index in range(60)
)
OVERSIZED_INPUTS = {
    "m.yaml": (lambda: create_sparse_file("m.yaml", limits.MAX_MANIFEST_BYTES + 1), "larger than 2 MB"),
    "aliases.yaml": (lambda: Path("aliases.yaml").write_text(EXPONENTIAL_ALIASES), "too large"),
    "s --classes c.txt": (lambda: create_sparse_file("c.txt", 10**10), "larger than 10 MB"),
    "s --classes many.txt": (
        lambda: Path("many.txt").write_text("\n".join(map(str, range(50_001)))),
        "limit is 50,000",
    ),
    "s --classes long.txt": (
        lambda: Path("long.txt").write_text("a\n" + "b" * 10**6),
        "over 1,000 characters",
    ),
    "s --truth t.csv": (lambda: create_sparse_file("t.csv", 10**10), "larger than 250 MB"),
    "s --truth rows.csv": (lambda: Path("rows.csv").write_text("path,label\n" * 5_000_002), "5,000,000 rows"),
    "a.zip": (create_zip_bomb, "1,000-fold"),
}
RUN_COMMANDS_SCRIPT = """
import contextlib, io, json, sys
from ovda.cli.main import main
for arguments in sys.argv[1:]:
    with contextlib.redirect_stderr(io.StringIO()) as stderr:
        code = main(["adapt", *arguments.split()])
    print(json.dumps([code, stderr.getvalue()]))
"""


def run_with_resource_limits(*arguments):
    """Run Python with limits of 1 GB of data and 20 s of CPU time."""
    command = ["sh", "-c", 'ulimit -d 1000000; ulimit -t 20; exec "$@"', "sh", sys.executable, *arguments]
    environment = {
        "POLARS_MAX_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "XDG_CACHE_HOME": os.path.abspath("cache"),
    }
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_oversized_inputs_are_rejected():
    """One process runs every command, which pays for the imports once."""
    for create_input, _ in OVERSIZED_INPUTS.values():
        create_input()
    process = run_with_resource_limits("-c", RUN_COMMANDS_SCRIPT, *OVERSIZED_INPUTS)
    assert process.returncode == 0, process.stderr
    results = map(json.loads, process.stdout.splitlines())
    for (arguments, (_, message)), (code, stderr) in zip(OVERSIZED_INPUTS.items(), results, strict=True):
        assert (code, message in stderr) == (2, True), f"{arguments}: {stderr}"


@pytest.mark.parametrize(
    ("size", "expected_output"),
    [((16_000, 15_000), "(485, 455)"), ((16_000, 16_000), "more than 250,000,000")],
)
def test_pixel_limit_is_enforced(size, expected_output):
    Image.new("1", size).save("a.png")
    process = run_with_resource_limits(
        "-c",
        "from ovda.images.decode import decode_image;"
        "print(decode_image(open('a.png', 'rb').read(), 448).size)",
    )
    assert expected_output in process.stdout + process.stderr


def test_model_config_with_remote_code_is_rejected(save_random_model):
    config = Path(save_random_model(), "open_clip_config.json")
    config.write_text(
        json.dumps({"model_cfg": {"text_cfg": {"tokenizer_kwargs": {"trust_remote_code": True}}}})
    )
    with pytest.raises(InputError, match="run code"):
        find_backend(str(config.parent)).locate_weights(str(config.parent), None)
