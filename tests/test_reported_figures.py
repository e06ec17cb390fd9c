"""The pages that set our figures beside published ones account for each shortfall."""

import re
from pathlib import Path

import pytest

FIGURE_PAIR = re.compile(r"(\d+\.\d)(?: ±\d+\.\d)? \((\d+\.\d)\)")


def parse_rows(markdown):
    """Return the cells of each table row, by the first of them."""
    rows = (line.strip("|").split("|") for line in markdown.splitlines() if line.startswith("| "))
    return [(name.strip(), " ".join(cells).strip()) for name, *cells in rows]


@pytest.mark.parametrize("page", ["accuracy.md", "results.md"])
def test_each_figure_below_the_published_one_has_a_cause(page):
    figures, causes = (Path(__file__).parent.parent / "docs" / page).read_text().split("\n## Shortfalls\n")
    missed_rows = {
        name
        for name, cells in parse_rows(figures)
        for ours, published in FIGURE_PAIR.findall(cells)
        if float(ours) < float(published)
    }
    assert missed_rows
    assert missed_rows <= {name for name, cause in parse_rows(causes) if cause}
