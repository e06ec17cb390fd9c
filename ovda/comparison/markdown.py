"""Renders a comparison's Markdown page."""

import re
from collections.abc import Mapping, Sequence

from ovda.comparison.summary import Grid

PLOT_FILE = "plot.png"
LEGEND = "Accuracy in %, as mean ±standard deviation over seeds. The paper's figure is in brackets."


def render_markdown(
    title: str,
    grid: Grid,
    label_grids: Mapping[str, Grid],
    class_grids: Mapping[str, Grid],
    notes: Mapping[str, Sequence[str]],
) -> str:
    blocks = [
        f"# {_escape_markdown(title)}",
        LEGEND,
        _render_table(grid),
        f"![The scores as bars]({PLOT_FILE})",
    ]
    for heading, label_grid in label_grids.items():
        blocks += [f"## {heading}", _render_table(label_grid)]
    for dataset, class_grid in class_grids.items():
        blocks += [f"## {_escape_markdown(dataset)}, by class", _render_table(class_grid)]
    for heading, lines in notes.items():
        blocks += (
            [f"## {heading}", "\n".join(f"- {_escape_markdown(line)}" for line in lines)] if lines else []
        )
    return "\n\n".join(blocks) + "\n"


def _render_table(grid: Grid) -> str:
    header, *body = (f"| {' | '.join(map(_escape_markdown, row))} |" for row in grid)
    return "\n".join([header, "|---|" + "--:|" * (len(grid[0]) - 1), *body])


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&~$]|\b_|_\b)", r"\\\1", " ".join(text.split()))
