"""The tutorial's commands, the examples of `--help`, the generated references and the links."""

import re
import runpy
import shlex
import webbrowser
from pathlib import Path

import polars as pl
import pytest
from processes import wait_until
from test_review_server import connect_api, post_answers

from ovda.cli import main
from ovda.review import session as review_session

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def list_commands(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.M | re.S)
    return [shlex.split(line, comments=True) for block in blocks for line in block.splitlines()]


def test_tutorial(tmp_path, monkeypatch, ovda, tiny_clip, tiny_dinov2):
    """Runs each command as written, on small models, with an HTTP client in place of the browser."""
    monkeypatch.chdir(tmp_path)
    sessions, answered_paths, create_session = [], [], review_session.ReviewSession

    def record_session(*arguments, **options):
        sessions.append(create_session(*arguments, **options))
        return sessions[-1]

    def answer_and_finish(url):
        try:
            client, data = connect_api(url)
            post_answers(client, [0, 1], ["sandal", "sandal"]).raise_for_status()
            client.post("finish", json={}).raise_for_status()
            wait_until(lambda: not sessions[0].status.is_finishing)
            answered_paths.extend(data["paths"][:2])
        finally:
            sessions[0].close()

    monkeypatch.setattr(review_session, "ReviewSession", record_session)
    monkeypatch.setattr(webbrowser, "open", answer_and_finish)
    model_options = ["--model", tiny_clip, f"--set=encode.vision={tiny_dinov2}"]
    for program, *arguments in list_commands(ROOT / "docs/tutorial.md"):
        output = ovda(*arguments, *(model_options if arguments[0] == "adapt" else []))
        assert (program, output.code) == ("ovda", 0), output.err
    assert "bag" in pl.read_csv("labels.csv")["label"]
    assert set(pl.read_csv("dresses.csv")["label"]) <= {"dress", "no dress"}
    assert sorted(file.name for file in Path("sorted").rglob("*.png")) == sorted(
        file.name for file in Path("photos").iterdir()
    )
    assert [Path("sorted/sandal", path).is_file() for path in answered_paths] == [True, True]
    assert "already exists" in ovda("demo", "--unlabelled", "photos").err


@pytest.mark.parametrize("command", main.COMMANDS)
def test_help_has_valid_examples(command, capsys):
    with pytest.raises(SystemExit):
        main.main([command, "--help"])
    examples = capsys.readouterr().out.partition("\nexamples:\n")[2].splitlines()
    assert command in [
        main._parse_arguments(shlex.split(line, comments=True)[1:]).command for line in examples
    ]


def test_version(capsys):
    with pytest.raises(SystemExit):
        main.main(["--version"])
    assert re.fullmatch(r"ovda \d+\.\d+\.\d+\n", capsys.readouterr().out)


def test_generated_references_are_current():
    for filename, render_page in runpy.run_path(ROOT / "docs/generate_references.py")["RENDERERS"].items():
        assert (ROOT / "docs" / filename).read_text() == render_page(), "Run docs/generate_references.py."


def test_links_have_targets():
    def has_target(page, path, anchor):
        if not (target := page.parent / path if path else page).exists():
            return False
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
        return not anchor or anchor in [
            re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings
        ]

    links = [
        (page, *link) for page in PAGES for link in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text())
    ]
    assert [link for link in links if not has_target(*link)] == []
