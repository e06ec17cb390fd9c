"""The review app in a real browser."""

import re
import shlex
from pathlib import Path

import polars as pl
import pytest
from browser_pages import (
    REVIEW_DIRECTORY,
    SPECIAL_CLASS_NAMES,
    SPECIAL_FILE_NAMES,
    create_special_source,
    expect_correction_count,
    list_tile_paths,
    open_tab,
    press_when_answerable,
    read_answers,
    serve_review,
    wait_until_answerable,
)
from browser_pages import browser as browser
from browser_pages import open_page as open_page
from conftest import CLASSES
from playwright.sync_api import expect
from release_fixture import run_json

CORRECTIONS, TRUTH = REVIEW_DIRECTORY / "corrections.csv", REVIEW_DIRECTORY / "truth.csv"


@pytest.fixture
def consensus_run(photos, copy_images, tiny_clip, tiny_dinov2):
    """A run of the default method on 120 images."""
    copy_images(photos, slice(40))
    return run_json("adapt", photos, "--model", tiny_clip, f"--set=encode.vision={tiny_dinov2}")


def wait_until_refitted(page):
    expect(page.locator("footer .activity")).to_contain_text("Refit changed")


def close_pages(page):
    """An open page would log that its server has gone."""
    for tab in page.context.pages:
        tab.close()


def test_groups_refit_spot_check_and_finish(consensus_run, open_page):
    with serve_review() as (session, url):
        page = open_page(url)
        open_tab(page, "Review")
        wait_until_answerable(page)
        while len(paths := list_tile_paths(page)) < 3:
            page.keyboard.press("PageDown")
            expect(page.locator(".tile").first).not_to_have_attribute("title", paths[0])
            wait_until_answerable(page)
        proposal = page.locator(".question b").inner_text()
        for key in ("ArrowRight", "ArrowRight", "Space", "0"):
            page.keyboard.press(key)
        expect_correction_count(page, 1)
        wait_until_answerable(page)
        page.locator(".tile").nth(2).hover()
        alternative = page.locator(".alternative:visible").inner_text()
        page.locator(".alternative:visible").click()
        expect_correction_count(page, 2)
        press_when_answerable(page, "Enter")
        expect_correction_count(page, len(paths))
        answers = dict.fromkeys(paths, proposal) | {paths[1]: "none of these", paths[2]: alternative}
        assert alternative != proposal
        assert read_answers(CORRECTIONS) == answers

        next_paths = press_when_answerable(page, "2")
        expect_correction_count(page, len(paths) + len(next_paths))
        assert read_answers(CORRECTIONS) == answers | dict.fromkeys(next_paths, CLASSES[1])
        page.keyboard.press("Control+z")
        expect_correction_count(page, len(paths))
        expect(page.locator(".tile").first).to_have_attribute("title", next_paths[0])
        assert read_answers(CORRECTIONS) == answers
        page.keyboard.press("Control+Shift+z")
        expect_correction_count(page, len(paths) + len(next_paths))
        answers = read_answers(CORRECTIONS)
        wait_until_refitted(page)

        open_tab(page, "Spot check")
        for count, key in enumerate(("Enter", "Enter", "Enter", "3"), 1):
            press_when_answerable(page, key)
            expect(page.locator(".estimates")).to_contain_text(f"{count} answer")
        expect(page.locator(".estimates")).to_contain_text("95% interval")
        page.get_by_label("Classes to score").select_option("Trouser")
        expect(page.locator(".estimate", has_text="Recall")).to_contain_text("95% interval")
        assert (len(read_answers(TRUTH)), read_answers(CORRECTIONS)) == (4, answers)

        refitted_labels = dict(session.images.select("path", "label").rows())
        page.get_by_role("button", name="Finish").press("Enter")
        page.get_by_role("button", name="Write the labels").press("Enter")
        command = shlex.split(page.locator("dialog pre", has_text="ovda adapt").inner_text())
        page.keyboard.press("Escape")
        expect(page.locator("dialog")).to_have_count(0)
        close_pages(page)

    labels = pl.read_csv(REVIEW_DIRECTORY / "labels.csv")
    assert dict(labels.filter("known").select("path", "label").rows()) == answers
    assert dict(labels.select("path", "label").rows()) == refitted_labels
    repeated = run_json(*command[1:])
    assert {stage["state"] for stage in repeated["stages"]} == {"cached"}
    assert (repeated["dataset"], repeated["metrics"]["scored"]) == ("photos", 4)


def test_grid_search_label_changes_and_second_tab(consensus_run, open_page):
    with serve_review() as (session, url):
        other_page, page = open_page(url), open_page(url)
        tiles, count = page.locator(".tile"), page.locator(".selection-bar [role=status]")
        expect(count).to_have_text("120 images")
        assert tiles.count() < 60
        page.keyboard.press("ArrowRight")
        page.keyboard.press("End")
        expect(page.locator(".tile[data-cursor=true]")).to_be_in_viewport()
        wait_until_refitted(page)
        predictions = session.images

        page.get_by_label("Search images").fill("a photo of a Trouser.")
        page.keyboard.press("Enter")
        expect(tiles.nth(9)).to_have_attribute("title", re.compile("^Trouser/"))
        assert all(path.startswith("Trouser/") for path in list_tile_paths(page)[:10])
        query_path = list_tile_paths(page)[5]
        tiles.nth(5).dblclick()
        expect(page.locator(".viewer .path")).to_have_text(query_path)
        page.locator(".viewer").get_by_text("Find similar").click()
        expect(tiles.first).to_have_attribute("title", query_path)
        page.get_by_text("Similar to this image").click()
        page.get_by_label("Search by").select_option("File name")
        page.get_by_label("Search images").fill("SNEAKER/")
        page.get_by_label("Order").select_option("Similar together")
        expect(count).to_have_text("40 images")
        page.get_by_label("Class", exact=True).select_option("Sneaker")
        page.get_by_label("Confidence").select_option("Under 90%")
        matching = session.images.filter(pl.col("path").str.starts_with("Sneaker"), label="Sneaker")
        expect(count).to_contain_text(f"{len(matching.filter(pl.col('confidence') < 0.9))} image")
        page.get_by_label("Confidence").select_option("Any confidence")
        expect(count).to_have_text(f"{len(matching)} images")

        # Calling many sneakers bags must move other sneakers.
        tiles.first.click()
        tiles.nth(14).click(modifiers=["Shift"])
        page.get_by_role("button", name="Bag", exact=True).click()
        expect_correction_count(page, 15)
        page.get_by_role("button", name="Refit changed").click()
        changed = session.images.join(predictions, on="path").filter(pl.col("label") != pl.col("label_right"))
        changed_paths = set(changed["path"]) - read_answers(CORRECTIONS).keys()
        expect(count).to_contain_text(f"{len(changed_paths)} image")
        assert set(list_tile_paths(page)) <= changed_paths
        expect(tiles.first).to_contain_text("was ")

        other_page.bring_to_front()
        expect_correction_count(other_page, 15)
        other_page.get_by_role("button", name="15 corrections").click()
        other_page.locator(".tile").first.click()
        other_page.get_by_role("button", name="Withdraw").click()
        expect_correction_count(other_page, 14)
        page.reload()
        expect_correction_count(page, 14)
        close_pages(page)
    assert len(read_answers(CORRECTIONS)) == 14


def test_class_edits_keep_answers_and_are_undone(consensus_run, open_page):
    with serve_review() as (session, url):
        session.set_answers("corrections", [0, 40, 80], CLASSES)
        session.set_answers("truth", [1], ["Bag"])
        page = open_page(url)
        open_tab(page, "Classes")

        def edit_field(name, field, value):
            page.get_by_role("listitem", name=name).get_by_label(field, exact=True).fill(value)
            page.keyboard.press("Enter")

        page.get_by_label("New class").fill("Sandal")
        page.keyboard.press("Enter")
        edit_field("Sandal", "Wording for the model", "open shoe")
        edit_field("Bag", "Name", "Purse")
        page.get_by_role("listitem", name="Sneaker").get_by_text("Merge…").click()
        page.get_by_label("Merge into").select_option("Purse")
        page.get_by_role("button", name="Merge", exact=True).click()
        expect(page.get_by_role("listitem", name="Purse")).to_contain_text("2 answers")
        assert sorted(read_answers(CORRECTIONS).values()) == ["Purse", "Purse", "Trouser"]
        assert list(read_answers(TRUTH).values()) == ["Purse"]
        page.get_by_label("Undo").click()
        expect(page.get_by_role("listitem", name="Sneaker")).to_contain_text("1 answer")
        wait_until_refitted(page)
        assert set(session.images["label"]) - {"Sandal"} == {"Purse", "Sneaker", "Trouser"}
        close_pages(page)

    with serve_review(has_worker=False) as (session, _):
        classes = session.directory.classes
        assert classes.prompt_names == ["Purse", "Sneaker", "Trouser", "open shoe"]
        assert classes.find("Bag") == "Purse"
    assert sorted(read_answers(CORRECTIONS).values()) == ["Purse", "Sneaker", "Trouser"]


def test_user_text_stays_text_and_every_class_is_reachable(photos, adapt, open_page):
    names = [*SPECIAL_CLASS_NAMES, *(f"item {letter}" for letter in "abcdefgh"), "1.5 V battery"]
    adapt(*create_special_source(photos, names))
    with serve_review() as (_, url):
        page, answers = open_page(url), {}
        expect(page.locator(".tile")).to_have_count(4)
        assert sorted(page.locator(".class-list .name").all_text_contents()) == sorted(names)
        for index, name in enumerate([*SPECIAL_CLASS_NAMES[:2], "item h"]):
            page.locator(".tile").nth(index).click()
            page.get_by_role("button", name=name, exact=True).click()
            answers[list_tile_paths(page)[index]] = name
        page.locator(".tile").nth(3).click()
        page.keyboard.type("1.5 V battery\n")
        answers[list_tile_paths(page)[3]] = "1.5 V battery"
        expect_correction_count(page, 4)
        page.get_by_role("button", name="Finish").click()
        page.get_by_role("button", name="Write the labels").click()
        command = shlex.split(page.locator("dialog pre", has_text="ovda adapt").inner_text())
        close_pages(page)
    assert sorted(answers) == sorted(SPECIAL_FILE_NAMES)
    assert not [cell for row in read_answers(CORRECTIONS).items() for cell in row if cell[0] in "=+-@"]
    predictions = pl.read_parquet(Path(run_json(*command[1:])["predictions"]))
    assert dict(predictions.select("path", "label").rows()) == answers
