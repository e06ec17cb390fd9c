"""`ovda review` in Chromium, on synthetic features: its start-up, its refits, and scrolling its grid."""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright

from benchmarks.chromium import launch_chromium
from benchmarks.common import resolve_image_directory, time_module
from ovda.pipeline.request import Request
from ovda.pipeline.resolution import resolve_run
from ovda.runs.executor import Executor, execute_plan

REFIT_COUNT, MAX_REFIT_SIZE = 5, 20_000
SCROLL_STEPS = {"steady scrolling": 60, "dragging the scroll bar": 20_000}  # pixels a frame

# Resolves to the milliseconds from the key press until the page shows the refitted labels and groups.
TIME_ANSWER = """async () => {
  const { state } = await import("ovda/store.js");
  const [start, { labelVersion }] = [performance.now(), state.value];
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
  await new Promise((resolve) =>
    state.subscribe((value) => value.labelVersion > labelVersion && !value.activity && resolve()));
  await new Promise(requestAnimationFrame);
  return performance.now() - start;
}"""
TIME_FRAMES = """async (step) => {
  const times = [];
  while (times.length <= 120) {
    document.querySelector(".viewport").scrollTop += step;
    times.push(await new Promise(requestAnimationFrame));
  }
  return times.slice(1).map((time, index) => time - times[index]);
}"""
HAS_THUMBNAILS = """() => {
  const images = [...document.querySelectorAll(".tile img")];
  return images.length && images.every((image) => image.naturalWidth);
}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path, help="class directories of images to repeat")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 20_000, 100_000])
    parser.add_argument("--classes", type=int, default=20)
    args = parser.parse_args()
    with TemporaryDirectory() as temp_dir, sync_playwright() as playwright:
        source, browser = resolve_image_directory(args.directory, temp_dir), launch_chromium(playwright)
        for start, size in zip([0, *args.sizes], args.sizes, strict=False):
            time_module(
                "benchmarks.synthetic_dataset", source, temp_dir, start, size, "--classes", args.classes
            )
            run = resolve_run(Request(source=f"{temp_dir}/set.yaml", store=f"{temp_dir}/store"))
            execute_plan(Executor().prepare_models(run), Executor())
            print(f"{size:,} images:")
            with browser.new_page(viewport={"width": 1400, "height": 900}) as page:
                measure_review(page, temp_dir, measures_refits=size <= MAX_REFIT_SIZE)


def measure_review(page: Page, temp_dir: str, measures_refits: bool) -> None:
    command = [sys.executable, "-m", "ovda.cli", "review", "--no-browser", "--json"]
    command += ["--store", f"{temp_dir}/store", "--out", f"{temp_dir}/review"]
    page.set_default_timeout(300_000)
    start = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            page.goto(json.loads(process.stdout.readline())["url"])
            page.wait_for_function(HAS_THUMBNAILS)
            print(f"  the grid shows its thumbnails after {time.monotonic() - start:.1f} s")
            page.get_by_role("link", name="Review").click()
            page.locator("[data-ready=true]").wait_for()
            print(f"  the first group is ready after {time.monotonic() - start:.1f} s")
            page.evaluate(
                """async () => (await import("ovda/backend.js")).backend.getRanking({ phrase: "a" })"""
            )
            print(f"  a search by phrase answers after {time.monotonic() - start:.1f} s")
            if measures_refits:
                measure_refits(page)
            measure_scrolling(page)
        finally:
            process.kill()
    shutil.rmtree(f"{temp_dir}/review")


def measure_refits(page: Page) -> None:
    seconds = []
    for _ in range(REFIT_COUNT):
        page.locator("[data-ready=true]").wait_for()
        seconds.append(page.evaluate(TIME_ANSWER) / 1000)
    print(f"  key to refitted page: median {statistics.median(seconds):.2f} s, at most {max(seconds):.2f} s")


def measure_scrolling(page: Page) -> None:
    page.get_by_role("link", name="Images").click()
    page.locator(".virtual-grid").wait_for()
    for name, step in SCROLL_STEPS.items():
        page.wait_for_function(HAS_THUMBNAILS)
        frames = page.evaluate(TIME_FRAMES, step)
        median, slow = statistics.median(frames), statistics.quantiles(frames, n=20)[-1]
        print(f"  {name}: median frame {median:.0f} ms, 95th percentile {slow:.0f} ms")


if __name__ == "__main__":
    main()
