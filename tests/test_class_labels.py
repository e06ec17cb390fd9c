"""Labels beyond the listed names: "none of these", aliases, yes/no questions, and rows of deleted images."""

from pathlib import Path

import polars as pl
import pytest

from ovda.datasets.class_names import NONE_OF_THESE, ClassList, create_class_name
from ovda.errors import InputError
from ovda.evaluation.metrics import compute_binary_metrics
from ovda.pipeline.request import Request
from ovda.pipeline.resolution import resolve_run


def create_classes(names, background=None):
    return ClassList([create_class_name(name) for name in names.split(",")], background)


def resolve_dataset(source="photos", **options):
    return resolve_run(Request(source=source, **options)).dataset


def list_paths(class_name):
    return [path.relative_to("photos").as_posix() for path in sorted(Path("photos", class_name).iterdir())]


def write_labels(file, rows, header="path,label"):
    Path(file).write_text("\n".join([header, *(",".join(row) for row in rows)]))
    return file


@pytest.mark.parametrize(
    ("names", "positive_class", "background"),
    [
        ("zebra", "zebra", "no zebra"),
        ("zebra,no zebra", "zebra", "no zebra"),
        ("Not_Zebra,zebra", "zebra", "Not_Zebra"),
        ("NoZebra,Zebra", "Zebra", "NoZebra"),
        ("hot dog,not a hot dog", "hot dog", "not a hot dog"),
        ("non-smoker,smoker", "smoker", "non-smoker"),
        ("smoker,nonsmoker", "smoker", "nonsmoker"),
        ("with_mask,without_mask", "with_mask", "without_mask"),
        ("zebra,None of these", "zebra", "None of these"),
        ("ebook,notebook", None, None),
        ("horse,no zebra", None, None),
        ("zebra,no zebra,horse", None, None),
    ],
)
def test_negated_name_is_the_background_class(names, positive_class, background):
    classes = create_classes(names)
    assert (classes.positive_class, classes.background) == (positive_class, background)
    assert classes.find_label("None of these") == (background or NONE_OF_THESE)
    if background:
        assert [classes.find(text) for text in ("Yes", "no")] == [positive_class, background]
        assert classes.prompt_names[classes.names.index(background)] == "something else"


def test_background_class_keeps_a_descriptive_prompt():
    assert create_classes("deer", "empty forest").prompt_names == ["deer", "empty forest"]
    worded = ClassList([create_class_name("deer"), create_class_name("no deer", "empty forest")])
    assert (worded.background, worded.prompt_names) == ("no deer", ["deer", "empty forest"])


def test_binary_metrics_equal_counted_values():
    rows = [
        ("z", "z", "z"),
        ("z", "n", "n"),
        ("z", "n", "z"),
        ("n", "n", "z"),
        ("n", "n", "z"),
        ("z", "z", None),
    ]
    table = pl.DataFrame(rows, schema=["label", "zero_shot_label", "truth"], orient="row")
    assert compute_binary_metrics(table, "z") == pytest.approx(
        {
            "positive_class": "z",
            "precision": 2 / 3,
            "recall": 2 / 4,
            "zero_shot_precision": 1,
            "zero_shot_recall": 1 / 4,
        }
    )
    assert compute_binary_metrics(table[3:5], "z")["precision"] is None


def test_yes_no_question_scores_sibling_directories_as_negative(photos, adapt):
    (photos / "Trouser").rename(photos / "unsorted")
    result = adapt(photos, "--classes", "Bag", "--method", "zero-shot")
    predictions, metrics = result.read_table("predict"), result["metrics"]
    positives = predictions.filter(~pl.col("path").str.starts_with("unsorted/"), label="Bag")
    true_positive_count = positives["path"].str.starts_with("Bag/").sum()
    assert (result["classes"], metrics["scored"]) == (["Bag", "no Bag"], 12)
    assert metrics["precision"] == true_positive_count / len(positives)
    assert metrics["recall"] == true_positive_count / 6


@pytest.mark.parametrize("background", [None, "Trouser"])
def test_none_of_these_in_truth_is_correct_only_for_the_background_class(photos, adapt, caplog, background):
    file = write_labels("truth.csv", [(path, "None of these") for path in list_paths("Trouser")])
    options = ["--truth", file, *(["--background", background] if background else [])]
    result = adapt(photos, "--classes", "Bag,Sneaker", "--method", "zero-shot", *options)
    labels = result.read_table("predict").filter(pl.col("path").str.starts_with("Trouser/"))["label"]
    assert result["classes"] == ["Bag", "Sneaker", *filter(None, [background])]
    assert result["metrics"]["scored"] == 6
    assert result["metrics"]["accuracy"] == labels.to_list().count(background) / 6
    assert (result["metrics"]["accuracy"] > 0) == bool(background)
    assert ("6 scored images are 'none of these'" in caplog.text) != bool(background)


@pytest.mark.parametrize(("background", "expected_label"), [(None, NONE_OF_THESE), ("other", "other")])
def test_none_of_these_in_corrections_is_the_background_class(photos, adapt, background, expected_label):
    path = list_paths("Trouser")[0]
    options = ["--corrections", write_labels("corrections.csv", [(path, NONE_OF_THESE)])]
    result = adapt(
        photos, "--classes", "Bag,Sneaker", *options, *(["--background", background] * bool(background))
    )
    assert result["classes"] == ["Bag", "Sneaker", expected_label]
    assert result.read_table("predict").filter("known").select("path", "label").rows() == [
        (path, expected_label)
    ]


def test_renamed_and_merged_classes_keep_their_labels(photos):
    rows = [(list_paths(name)[0], name) for name in ("Bag", "Sneaker", "Trouser")]
    Path("job.yaml").write_text(
        f"data: photos\ncorrections: {write_labels('corrections.csv', rows)}\nclasses:\n"
        "- {name: handbag, aliases: [bag]}\n- {name: clothing, aliases: [Sneaker, Trouser]}\n"
    )
    dataset = resolve_dataset("job.yaml")
    assert dataset.corrections["label"].to_list() == ["handbag", "clothing", "clothing"]
    assert list(dataset.true_labels.values()) == ["handbag"] * 6 + ["clothing"] * 12


def test_alias_of_two_classes_is_rejected():
    with pytest.raises(InputError, match="alias 'Van' of 'car' also means the class 'van'"):
        ClassList([create_class_name("car", aliases=["Van"]), create_class_name("van")])


@pytest.mark.parametrize("option", ["corrections", "truth"])
def test_row_of_a_deleted_or_replaced_image_gives_a_notice(photos, option):
    kept, deleted, replaced = list_paths("Bag")[:3]
    (photos / deleted).unlink()
    rows = [(kept, "Bag", ""), (deleted, "removed class", ""), (replaced, "Bag", "0" * 64)]
    dataset = resolve_dataset(**{option: write_labels("labels.csv", rows, "path,label,digest")})
    assert (dict(dataset.corrections.rows()) or dataset.true_labels) == {kept: "Bag"}
    [notice] = [notice for notice in dataset.notices if notice.startswith("Not used")]
    assert f"row 3: {deleted!r} is not among" in notice
    assert f"row 4: {replaced!r} has changed" in notice


def test_corrections_of_another_source_are_rejected(photos):
    rows = [("a.png", "Bag", "1" * 64), ("b.png", "Bag", "2" * 64)]
    all_deleted = write_labels("deleted.csv", rows, "path,label,digest")
    assert resolve_dataset(corrections=all_deleted).corrections.is_empty()
    with pytest.raises(InputError, match=r"No row of .* matches an image: row 2: 'a.png'"):
        resolve_dataset(corrections=write_labels("other.csv", [row[:2] for row in rows]))
