"""Encodings, dialects and malformed rows in class lists, label tables and the other text files."""

import subprocess
import sys
from pathlib import Path

import pytest

from ovda.datasets.class_names import format_prompt_name
from ovda.errors import InputError
from ovda.pipeline.request import Request
from ovda.pipeline.resolution import resolve_run

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
CORRECTIONS = [("a.jpg", "vélo"), ("b.jpg", "café")]


@pytest.fixture(autouse=True)
def source_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s").mkdir()
    for name in ("a.jpg", "b.jpg", "c.jpg"):
        Path("s", name).write_text(name)


def read_classes(file_name, text, encoding="utf-8"):
    Path(file_name).write_bytes(text.encode(encoding))
    return resolve_run(Request(source="s", classes=file_name)).dataset.classes.names


def resolve_corrections(corrections, encoding="utf-8", file_name="c.csv"):
    Path(file_name).write_bytes(corrections.encode(encoding))
    return resolve_run(Request(source="s", classes="vélo,café", corrections=file_name)).dataset


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("names", [["vélo", "café"], ["Ä", "Ö"], ["5€", "jalapeño"], ["µm", "°C", "½"]])
def test_short_class_lists_are_decoded(names, encoding):
    assert read_classes("c.csv", "\r\n".join(["name", *names, ""]), encoding) == names
    assert read_classes("c.txt", "\n".join(names), encoding) == names


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("кот\nсобака", "cp1251"), ("熊猫\n老虎", "gbk"), ("고양이\n강아지", "cp949")],  # noqa: RUF001
)
def test_other_legacy_encodings_are_refused(text, encoding):
    with pytest.raises(InputError, match="as UTF-8"):
        read_classes("c.txt", text, encoding)
    assert read_classes("c.txt", text) == text.split()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_text_file_is_decoded(encoding):
    files = {
        "m.yaml": "data: s\nclasses: [vélo, café]\ntemplates: t.txt\ntruth: truth.csv\n"
        "splits: {train: {file: train.txt}, test: {file: test.csv, path: '{file}'}}\n"
        "settings: {prompts: {source: p.csv}}",
        "t.txt": "un {} à vendre",
        "truth.csv": "path;label\r\né.jpg;café",
        "p.csv": "label\tprompt\r\nvélo\tà deux roues",
        "train.txt": "a.jpg",
        "test.csv": "file\né.jpg",
    }
    Path("s/é.jpg").touch()
    for name, text in files.items():
        Path("s" if name.startswith(("train", "test")) else "", name).write_bytes(text.encode(encoding))
    run = resolve_run(Request(source="m.yaml"))
    assert (run.config.templates, run.dataset.true_labels) == (["un {} à vendre"], {"é.jpg": "café"})
    assert run.dataset.file_prompts == {"vélo": ["à deux roues"]}


def test_excel_unicode_text_is_read():
    text = "path\tlabel\r\na.jpg\tvélo\r\nb.jpg\tcafé\r\n"
    assert resolve_corrections(text, "utf-16", "c.txt").corrections.rows() == CORRECTIONS
    text = 'id\tname\r\n0\t"bed, double"\r\n1\tcafé\r\n'
    assert read_classes("names.txt", text, "utf-16") == ["bed, double", "café"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("name\r\nbed, double\r\nchair, office\r\nlamp\r\n", ["bed, double", "chair, office", "lamp"]),
        *((f"{header}\ncat\ndog", ["cat", "dog"]) for header in ("Categories", "Species", "class_name")),
        ("label,name\n0,cat\n1,dog", ["cat", "dog"]),
        ("label;display_name\n0;cat\n1;dog", ["cat", "dog"]),
        ("sep=;\nid;name\n0;cat\n1;dog", ["cat", "dog"]),
        ("sep=,\ncat\ndog", ["cat", "dog"]),
        ("Pets\n\nname;note\ncat;a, b, c, d\ndog;e, f, g, h", ["cat", "dog"]),
        ('name,note\ncat,"two\nlines"\ndog,', ["cat", "dog"]),
        ("name,note\n7,seven\n007,agent", ["7", "007"]),
        ("name\n0 cat\n1 dog", ["0 cat", "1 dog"]),
        ("1 euro\n2 euro", ["1 euro", "2 euro"]),
        ("animal\nvehicle", ["animal", "vehicle"]),
        ("cat;dog;bed, double", ["cat", "dog", "bed, double"]),
    ],
)
def test_class_list_is_parsed(text, expected):
    assert read_classes("c.csv", text) == expected


@pytest.mark.parametrize(
    ("file_name", "text", "message"),
    [
        ("c.csv", "label,description\n0,cat\n1,dog", "'label' holds ids"),
        ("c.csv", "id,name\n0,bed, double\n1,lamp", "3 cells in row 2"),
        ("c.csv", "name\ncat,3\ndog,4", "2 cells in row 2"),
        ("c.csv", "id,name\n0,cat\n1,\n2,dog", "no name in row 3"),
        ("c.csv", 'name\ncat\n"dog\nbird\nfish', "row 3: a quote"),
        ("c.csv", 'name,note\ncat,"a\ndog,b"\nbird,c\nfish,d', "row 2: a quote"),
        ("c.csv", "id,name\n", "only a header"),
        ("c.csv", "Type\ncat\ndog", "could be a header"),
        ("c.txt", "Species\ncat\ndog", "could be a header"),
        ("c.txt", "id,name\n0,cat\n1,dog", "could be a header"),
        ("c.txt", "0 cat\n1 dog", "has an id"),
        ("c.txt", "1. cat\n2. dog", "has an id"),
        ("c.txt", "cat: 0\ndog: 1", "has an id"),
        ("c.txt", "n01440764 tench\nn01443537 goldfish", "has an id"),
        ("c.txt", "0\tcat\n1\tdog", "several columns"),
    ],
)
def test_ambiguous_class_list_is_rejected(file_name, text, message):
    with pytest.raises(InputError, match=message):
        read_classes(file_name, text)


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\npath;label;note, optional\na.jpg;vélo;a, b, c\nb.jpg;café;",
        'Each path and label, 2026\n\n"path" , "label"\n"a.jpg" , "vélo" \n b.jpg , café',
        'path,label,note\na.jpg,vélo,"two lines,\nwith, some, commas"\nb.jpg,café,5" wide',
        "path,label,note\ra.jpg,vélo\rb.jpg,café,,,\r",
    ],
)
def test_table_dialects_are_parsed(text):
    assert resolve_corrections(text).corrections.rows() == CORRECTIONS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('path,label,note\na.jpg,vélo,"odd\nb.jpg,café,ok\n', "row 2: a quote"),
        ('path,label,note\na.jpg,vélo,"odd\nb.jpg,café,5"\nc.jpg,café,\n', "row 2: a quote"),
        ('path,label,note\na.jpg,vélo,"odd\nb.jpg,café,"ok"\n', "row 2: a quote"),
        ('note,path,label\n"odd,a.jpg,vélo\nok",b.jpg,café\n', "row 2: a quote"),
        ('path,label,"note\na.jpg,vélo,ok\n', "row 1: a quote"),
        ('path,label,note\na.jpg,vélo,ok\nb.jpg,café,"odd', "row 3: a quote"),
        ("path,label\na.jpg,vélo\nb.jpg;café\n", "row 3: the cell count is 1"),
        ("path,label\na.jpg,vélo,b.jpg,café\n", "row 2: the cell count is 4"),
        ("a.jpg,vélo\npath,label\nb.jpg,café\n", "row 1: this row is above the header"),
    ],
)
def test_malformed_row_is_rejected(text, message):
    with pytest.raises(InputError, match=message):
        resolve_corrections(text)


def test_rows_without_a_label_are_reported():
    dataset = resolve_corrections("path,label\na.jpg,\nb.jpg,café\nc.jpg,\n")
    assert "`label` is empty: row 2, row 4." in " ".join(dataset.notices)


def test_prompt_file_keeps_duplicate_keys_and_multiline_cells():
    def read_prompts(file_name, text):
        Path(file_name).write_text(text)
        request = Request(source="s", classes="a,b", settings={"prompts.source": file_name})
        return resolve_run(request).dataset.file_prompts

    assert read_prompts("p.json", '{"a": ["x"], "a": ["y"]}') == {"a": ["x", "y"]}
    assert read_prompts("p.csv", 'label,prompt\na,"x,\ny, z"') == {"a": ["x, y, z"]}
    with pytest.raises(InputError, match="row 2: a quote"):
        read_prompts("p.csv", 'label,prompt\na,"x\nb,y"\n')


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_table_rows_are_streamed():
    """Memory grows by a few copies of the file, which is 3.3 MB."""
    Path("small.csv").write_text("path,label\na.jpg,cat\n")
    Path("large.csv").write_text("path,label\n" + "a.jpg,cat\n" * 330_000)
    script = """
from pathlib import Path
from ovda.pipeline.request import Request
from ovda.pipeline.resolution import resolve_run
for name in ("small.csv", "large.csv"):
    resolve_run(Request(source="s", classes="cat,dog", corrections=name))
    print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""
    before_kb, after_kb = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert after_kb - before_kb < 40_000


@pytest.mark.parametrize(
    "expected",
    ["Cutting In Kitchen", "Writing On Board", "Walking With A Dog", "USB Cable", "Smart TV", "Café Au Lait"],
)
def test_camel_case_is_split(expected):
    assert format_prompt_name(expected.replace(" ", "")) == expected


def test_brand_names_and_plural_acronyms_are_not_split():
    names = ["iPhone", "McIntosh", "DeLorean", "SUVs", "PhD", "mRNA"]
    assert list(map(format_prompt_name, names)) == names
