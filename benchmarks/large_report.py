"""The report of 100,000 images in 1,000 classes: its size, and the time to open it."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from benchmarks.chromium import launch_chromium
from benchmarks.common import time_module


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "directory", type=Path, help="class directories of JPEG photographs, which are repeated"
    )
    parser.add_argument("--images", type=int, default=100_000)
    args = parser.parse_args()
    with TemporaryDirectory() as temp_dir, sync_playwright() as playwright:
        file, options = (Path(temp_dir, "report.html"), ["--store", f"{temp_dir}/store", "--json"])
        time_module("benchmarks.synthetic_dataset", args.directory, temp_dir, 0, args.images)
        time_module("ovda.cli", "adapt", f"{temp_dir}/set.yaml", *options)
        print(f"{time_module('ovda.cli', 'report', '--out', file, *options).output['bytes'] / 1e6:.1f} MB")
        browser = launch_chromium(playwright)
        for tab in ("summary", "images", "review", "details"):
            page, start = browser.new_page(), time.monotonic()
            page.goto(f"{file.as_uri()}#{tab}")
            page.locator("main :is(.card, .tile)").first.wait_for()
            page.evaluate("new Promise(requestAnimationFrame)")
            print(f"{tab} opens in {time.monotonic() - start:.1f} s")
            page.close()


if __name__ == "__main__":
    main()
