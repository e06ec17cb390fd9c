"""The offline report in a real browser, and its cycle: inspect, correct, save, rerun."""

import json
from collections import Counter
from pathlib import Path

import polars as pl
import pytest
from browser_pages import (
    IS_FIREFOX,
    SPECIAL_CLASS_NAMES,
    SPECIAL_FILE_NAMES,
    create_special_source,
    expect_correction_count,
    list_tile_paths,
    open_tab,
    press_when_answerable,
    read_answers,
    wait_until_answerable,
)
from browser_pages import browser as browser
from browser_pages import open_page as open_page
from conftest import CLASSES
from playwright.sync_api import expect


@pytest.fixture
def open_report(ovda, open_page):
    def write_and_open_report():
        assert ovda("report").code == 0
        return open_page(Path("ovda-report.html").absolute().as_uri())

    return write_and_open_report


def download_answers(page, name):
    with page.expect_download() as download:
        page.get_by_role("button", name=f"Save {name}").click()
    download.value.save_as(name)
    return read_answers(name)


def test_answers_outlast_later_rounds(photos, adapt, open_report):
    labels = dict(adapt(photos).read_table("predict").select("path", "label").rows())
    page = open_report()
    expect(page.locator(".lead")).to_contain_text(
        f"18 images were sorted into {len(Counter(labels.values()))} of 3"
    )
    for name, chart_count in (("Summary", 2), ("Accuracy", 3), ("Details", 1)):
        open_tab(page, name)
        expect(page.locator("figure img")).to_have_count(chart_count)
        page.wait_for_function("() => [...document.images].every(image => image.naturalWidth > 0)")
    expect(page.locator(".tag[title]")).to_have_count(2 * 4)

    open_tab(page, "Review")
    [accepted_path] = press_when_answerable(page, "Enter")
    [relabeled_path] = press_when_answerable(page, "t")
    page.keyboard.type("rou\n")
    [withdrawn_path] = press_when_answerable(page, "2")
    expect_correction_count(page, 3)
    saved = {accepted_path: labels[accepted_path], relabeled_path: "Trouser", withdrawn_path: "Sneaker"}
    assert download_answers(page, "corrections.csv") == saved
    [unsaved_path] = press_when_answerable(page, "1")
    expect_correction_count(page, 4)

    result = adapt(photos, "--corrections", "corrections.csv")
    assert dict(result.read_table("predict").filter("known").select("path", "label").rows()) == saved
    page = open_report()
    page.get_by_role("button", name="4 corrections").click()
    expect(page.locator(".tile[data-answered=true]")).to_have_count(4)
    page.get_by_title(withdrawn_path).click()
    page.keyboard.press("Delete")
    expect_correction_count(page, 3)
    page.keyboard.press("Control+z")
    expect_correction_count(page, 4)
    page.get_by_label("Redo").click()
    page.reload()
    del saved[withdrawn_path]
    assert download_answers(page, "corrections.csv") == saved | {unsaved_path: "Bag"}

    # A label that was edited in the file beats the browser's, and a deleted image's answer stays in the file.
    edited = pl.read_csv("corrections.csv").with_columns(
        label=pl.when(path=relabeled_path).then(pl.lit("Bag")).otherwise("label")
    )
    edited.write_csv("corrections.csv")
    (photos / unsaved_path).unlink()
    adapt(photos, "--method", "zero-shot", "--corrections", "corrections.csv")
    assert download_answers(open_report(), "corrections.csv") == dict(edited.select("path", "label").rows())


def test_answers_of_a_renamed_class_are_kept_and_can_be_moved(photos, adapt, open_report):
    adapt(photos, "--method", "zero-shot")
    page = open_report()
    open_tab(page, "Review")
    [path] = press_when_answerable(page, "1")
    expect_correction_count(page, 1)
    adapt(photos, "--method", "zero-shot", "--classes", "Purse,Sneaker,Trouser")
    page = open_report()
    expect(page.get_by_role("alert")).to_contain_text("“Bag” is no longer a class, but has 1 answer.")
    assert download_answers(page, "corrections.csv") == {path: "Bag"}
    page.get_by_label("Move the answers").select_option("Purse")
    assert download_answers(page, "corrections.csv") == {path: "Purse"}


def test_double_click_and_held_key_answer_one_image_each(photos, adapt, open_report):
    adapt(photos, "--method", "zero-shot")
    page = open_report()
    open_tab(page, "Review")
    wait_until_answerable(page)
    # Both are slow, so that the next image is answerable when the repetition arrives. Firefox would
    # count slow synthetic clicks as two single ones.
    page.get_by_role("button", name="Sneaker").dblclick(delay=0 if IS_FIREFOX else 200)
    expect_correction_count(page, 1)
    for _ in range(3):
        wait_until_answerable(page)
        page.keyboard.down("3")
    page.keyboard.up("3")
    assert list(download_answers(page, "corrections.csv").values()) == ["Sneaker", "Trouser"]

    open_tab(page, "Images")
    page.locator(".tile").last.dblclick()
    expect(page.locator(".viewer img")).to_be_in_viewport(ratio=1)
    if not IS_FIREFOX:
        page.emulate_media(color_scheme="dark")
        expect(page.locator("body")).to_have_css("background-color", "rgb(17, 20, 26)")


def test_spot_check_counts_unlisted_classes_and_keeps_the_truth_file(photos, adapt, open_report):
    options = [photos, "--method", "zero-shot"]
    adapt(*options)
    page = open_report()
    open_tab(page, "Spot check")
    paths = [press_when_answerable(page, key)[0] for key in ("Enter", "Enter", "Enter", "0")]
    expect(page.locator(".instructions")).to_contain_text("4 answers")
    truth = download_answers(page, "truth.csv")
    assert (list(truth), truth[paths[3]]) == (paths, "none of these")
    assert adapt(*options, "--truth", "truth.csv")["metrics"]["accuracy"] == 0.75

    page.evaluate("localStorage.clear()")  # as in another browser
    page = open_report()
    open_tab(page, "Spot check")
    [path] = press_when_answerable(page, "1")
    expect(page.locator(".instructions")).to_contain_text("5 answers")
    assert download_answers(page, "truth.csv") == truth | {path: CLASSES[0]}


def test_special_characters_are_escaped_and_round_trip(photos, adapt, ovda, open_report):
    options = create_special_source(photos, SPECIAL_CLASS_NAMES)
    adapt(*options)
    page, answers = open_report(), {}
    open_tab(page, "Details")
    assert page.locator("table").last.locator("td:first-child").all_inner_texts() == SPECIAL_CLASS_NAMES
    open_tab(page, "Review")
    for label in SPECIAL_CLASS_NAMES:
        answers[press_when_answerable(page, "/")[0]] = label
        page.get_by_label("Find a class").fill(label)
        page.keyboard.press("Enter")
    expect_correction_count(page, 4)
    assert sorted(answers) == sorted(SPECIAL_FILE_NAMES)
    rows = download_answers(page, "corrections.csv").items()
    assert not [cell for row in rows for cell in row if cell[0] in "=+-@"]

    result = adapt(*options, "--corrections", "corrections.csv")
    assert dict(result.read_table("predict").select("path", "label").rows()) == answers
    table_text = ovda("show", "predict").out
    assert all(label in table_text for label in SPECIAL_CLASS_NAMES)
    assert "\x1b" not in table_text
    Path("again.csv").write_text(ovda("show", "predict", "--csv").out)
    assert not pl.read_csv("again.csv")["label"].str.starts_with("=").any()
    assert adapt(*options, "--corrections", "again.csv").ran == []


def test_encoder_training_on_a_split_source(photos, adapt, ovda, open_report, small_pest, copy_images):
    copy_images(Path("split/train"), slice(3))
    copy_images(Path("split/test"), slice(3, 5))
    adapt("split", *small_pest)
    Path("split").rename("moved")  # so that the report has no thumbnails
    page = open_report()
    assert json.loads(ovda("report", "--json").out)["bytes"] == Path("ovda-report.html").stat().st_size
    open_tab(page, "Details")
    expect(page.locator("figure")).to_have_count(3)
    for name, prefix in (("Review", "train/"), ("Spot check", "test/")):
        open_tab(page, name)
        expect(page.locator(".tile")).to_have_text("No preview")
        assert list_tile_paths(page)[0].startswith(prefix)
    output = ovda("report", "--out", "labels.csv")
    assert (output.code, "End it in .html" in output.err) == (2, True)
