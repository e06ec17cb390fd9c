"""Renders the front end as one HTML page, with every script and style inside it."""

import base64
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

WEB_DIRECTORY = Path(__file__).parent
VENDOR_FILES = {
    "preact": "preact.mjs",
    "preact/hooks": "hooks.mjs",
    "@preact/signals": "signals.mjs",
    "@preact/signals-core": "signals-core.mjs",
    "htm": "htm.mjs",
}
STYLE_FILES = ("base.css", "shell.css", "images.css", "workspace.css", "document.css")


def render_page(title: str, data: Mapping[str, Any], templates: Mapping[str, str] = {}) -> str:
    """Return the page for `data`, which scripts/store.js reads. It may connect only if that has `apiUrl`.

    `templates` holds escaped HTML by tab id.
    """
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("page.html").render(
        title=title,
        data=data,
        templates=templates,
        styles="".join((WEB_DIRECTORY / "styles" / name).read_text("utf-8") for name in STYLE_FILES),
        licenses=(WEB_DIRECTORY / "vendor" / "LICENSES").read_text("utf-8"),
        import_map={"imports": _build_imports()},
        own_origin="'self'" if "apiUrl" in data else "",
        nonce=secrets.token_urlsafe(),
    )


def _build_imports() -> dict[str, str]:
    """Return a data URL for each module, which lets ES modules load from a file without a bundler."""
    script_directory = WEB_DIRECTORY / "scripts"
    files = {name: WEB_DIRECTORY / "vendor" / file_name for name, file_name in VENDOR_FILES.items()} | {
        f"ovda/{file.relative_to(script_directory).as_posix()}": file
        for file in sorted(script_directory.rglob("*.js"))
    }
    return {
        name: create_data_url("text/javascript", file.read_bytes() + f"\n//# sourceURL={name}".encode())
        for name, file in files.items()
    }


def create_data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
