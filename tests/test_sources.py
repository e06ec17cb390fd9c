"""Directory sources, manifests, class lists and label files."""

import os
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ovda.datasets.class_lists import parse_class_names, read_class_names
from ovda.datasets.class_names import ClassList, create_class_name, format_prompt_name, normalize_name
from ovda.datasets.label_files import read_labels
from ovda.datasets.path_matching import ImageFinder
from ovda.outputs.tables import write_table
from ovda.pipeline.request import Request
from ovda.pipeline.resolution import resolve_run
from ovda.prompts.templates import build_prompt_table, fill_templates


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def create_files(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(path.name)


def resolve_dataset(source, **options):
    return resolve_run(Request(source=source, **options)).dataset


def get_paths_by_split(dataset):
    return {split: [file.path for file in files] for split, files in dataset.files.items()}


def test_listing_is_recursive_and_omits_hidden_and_system_files():
    create_files(
        "s/a.JPG", "s/x/y/b.png", "s/._a.JPG", "s/.cache/c.png", "s/__MACOSX/d.png", "s/e.txt", "far/f.webp"
    )
    os.symlink("../far", "s/linked")
    os.symlink("..", "s/x/loop")
    dataset = resolve_dataset("s", classes="a,b")
    assert get_paths_by_split(dataset) == {"all": ["a.JPG", "linked/f.webp", "x/y/b.png"]}
    assert dataset.true_labels == {}


def test_source_path_is_not_parsed_as_a_glob():
    create_files("s[1]::*/cat/a.jpg", "s[1]::*/dog/b?.jpg")
    dataset = resolve_dataset("s[1]::*")
    assert dataset.source.read(dataset.all_files[1].path) == b"b?.jpg"


def test_class_directories_give_names_and_true_labels():
    create_files(
        "s/images/back_pack/1.jpg", "s/images/back_pack/old/2.jpg", "s/images/mug/3.jpg", "s/images/4.jpg"
    )
    dataset = resolve_dataset("s")
    assert (dataset.classes.names, dataset.classes.prompt_names) == (
        ["back_pack", "mug"],
        ["back pack", "mug"],
    )
    assert list(dataset.true_labels.values()) == ["back_pack", "back_pack", "mug"]
    assert list(resolve_dataset("s", classes="Back Pack,pen").true_labels.values()) == [
        "Back Pack",
        "Back Pack",
    ]


def test_train_and_test_are_splits_even_where_train_is_a_class():
    create_files(
        "s/train/train/1.jpg",
        "s/train/bus/2.jpg",
        "s/Test/bus/3.jpg",
        "s/Test/train/4.jpg",
        "s/val/bus/5.jpg",
    )
    dataset = resolve_dataset("s")
    assert get_paths_by_split(dataset) == {
        "train": ["train/bus/2.jpg", "train/train/1.jpg"],
        "test": ["Test/bus/3.jpg", "Test/train/4.jpg"],
    }
    assert list(dataset.true_labels.values()) == ["bus", "train", "bus", "train"]
    assert "not used: val" in dataset.notices[0]


def test_a_sample_is_seeded_and_ignores_the_true_labels():
    create_files(
        *(f"s/{'ab'[index % 2]}/{index}.jpg" for index in range(40)),
        *(f"t/{'ab'[index < 9]}/{index}.jpg" for index in range(40)),
    )

    def sample_file_names(source, seed):
        return sorted(Path(file.path).name for file in resolve_dataset(source, sample=7, seed=seed).all_files)

    assert len(sample_file_names("s", 0)) == 7
    assert sample_file_names("s", 0) == sample_file_names("t", 0) != sample_file_names("s", 1)


def test_flags_override_manifest_which_overrides_defaults():
    create_files("sets/data/fit/no/1.jpg", "sets/data/check/James Bond/2.jpg")
    Path("sets/mine.yaml").write_text(
        "\ufeffdata: data\r\nsplits: {train: fit, test: check}\r\nmodel: RN50\r\nseed: 5\r\nmethod: upl\r\n"
        "classes: [no, {name: 007, wording: James Bond}]\r\ntemplates: a sketch of {}\r\n"
        "settings:\r\n  labels: {k: 4}\r\n  train.epochs: 7\r\n"
    )
    run = resolve_run(Request(source="sets/mine.yaml"))
    config, options, classes = run.config, run.config.options, run.dataset.classes
    assert (run.dataset.name, config.model, config.seed) == ("mine", "RN50", 5)
    assert (options.labeler.k, options.learner.epochs) == (4, 7)
    assert run.dataset.true_labels == {"fit/no/1.jpg": "no", "check/James Bond/2.jpg": "007"}
    prompts = build_prompt_table(fill_templates(classes.names, classes.prompt_names, config.templates))
    assert prompts.row(1) == ("007", "a sketch of James Bond")

    request = Request(source="sets/mine.yaml", seed=0, model="ViT-B/16", settings={"labels.k": "2"})
    config = resolve_run(request).config
    assert (config.model, config.seed, config.options.labeler.k) == ("ViT-B-16", 0, 2)
    assert (config.options.learner.epochs, config.options.learner.length) == (7, 16)


@pytest.mark.parametrize(
    ("name", "root", "file", "label"),
    [
        ("eurosat", "d/eurosat", "d/eurosat/train/Sea or Lake/1.jpg", "Sea or Lake"),
        ("office31-webcam", "d/webcam", "d/webcam/back pack/1.jpg", "back pack"),
    ],
)
def test_root_may_be_the_data_directory(name, root, file, label):
    create_files(file, Path(file).parent.with_name("River") / "2.jpg", "d/unrelated/3.jpg")
    assert sorted(resolve_dataset(name, root=root).true_labels.values()) == sorted(["River", label])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.txt", "\ufeffcat\r\n\r\n  café \r\nbed, double"),
        ("c.txt", 'cat, café, "bed, double"\n'),
        ("c.csv", 'Class name\ncat\ncafé\n"bed, double"\n\n'),
        ("c.csv", "id;Name\n1;cat\n2;café\n3;bed, double\n"),
        ("c.csv", 'cat,,\r\ncafé,,\r\n"bed, double",,\r\n,,\r\n'),
    ],
)
def test_class_list_formats_are_parsed(name, content):
    Path(name).write_bytes(content.encode())
    assert read_class_names(os.path.abspath(name)) == ["cat", "café", "bed, double"]


def test_class_names_are_formatted_for_prompts():
    names = parse_class_names("AnnualCrop, back_pack,iPhone,{x},007,")
    assert list(map(format_prompt_name, names)) == ["Annual Crop", "back pack", "iPhone", "{x}", "007"]
    classes = ClassList(list(map(create_class_name, names)))
    table = build_prompt_table(fill_templates(classes.names, classes.prompt_names, ["{a} {}"]))
    assert table.row(3) == ("{x}", "{a} {x}")


@given(
    st.lists(
        st.text("ab=+-@',;\" é1", min_size=1, max_size=6).filter(lambda text: text == text.strip()),
        min_size=2,
        max_size=6,
        unique_by=lambda text: normalize_name(text).lstrip("'"),
    )
)
def test_csv_round_trip_escapes_formula_cells(tmp_path_factory, names):
    file = str(tmp_path_factory.mktemp("table") / "labels.csv")
    table = pl.DataFrame({"path": [f"{name}.jpg" for name in names], "label": names, "selected": True})
    write_table(table, file)
    for row in pl.read_csv(file, infer_schema=False).rows():
        assert all(cell[0] not in "=+-@" or set(cell[1:]) == {"1"} for cell in row)
    classes = ClassList(list(map(create_class_name, names)))
    assert read_labels(file, classes, ImageFinder("/s", table["path"].to_list(), dict)).rows() == sorted(
        table.rows()
    )


def test_spreadsheet_label_file_is_parsed():
    Path("l.csv").write_bytes(
        b"\xef\xbb\xbfMy labels;;\r\n Path ;LABEL;Selected\r\na\\1.jpg; CAT ;TRUE\r\n;;\r\nb.jpg;dog;0\r\n"
    )
    classes = ClassList([create_class_name("cat"), create_class_name("dog")])
    labels = read_labels(
        os.path.abspath("l.csv"), classes, ImageFinder("/s", ["a/1.jpg", "b.jpg", "c.jpg"], dict)
    )
    assert labels.rows() == [("a/1.jpg", "cat", True), ("b.jpg", "dog", False)]
