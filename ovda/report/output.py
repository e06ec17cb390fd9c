"""Writes the report file, replacing only an unedited report."""

from ovda.errors import InputError
from ovda.outputs.files import check_output, write_output
from ovda.runs.results import Results


def write_report(results: Results, location: str) -> int:
    """Return the size in bytes of the page written to `location`."""
    if not location.lower().endswith((".html", ".htm")):
        raise InputError(f"--out {location} is not an HTML file name. End it in .html.")
    check_output(location, "report", _is_report)
    from ovda.report.page import render_report  # slow to import, so it follows the checks

    page = render_report(results).encode()
    write_output(location, page, "report", _is_report)
    return len(page)


def _is_report(data: bytes) -> bool:
    has_title = " · ovda report</title>".encode() in data
    return has_title and data.lstrip().startswith(b"<!doctype html>") and data.endswith(b"</html>")
