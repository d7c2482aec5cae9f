"""Times the pages of `redrange view` on a large run, until headless Chromium has painted them.

    python benchmarks/view.py --cases 100000 --failing 0.5

Each page is opened three times. The first is the one that nothing has been cached for.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright
from report import PAINTED, store_run


def browse(address: str) -> None:
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.goto(address)
        site = tab.url.rstrip("/")

        def visit(name: str, path: str | None) -> None:
            seconds = []
            for _ in range(3):
                start = time.perf_counter()
                response = tab.goto(f"{site}{path}")
                tab.evaluate(PAINTED)
                seconds.append(f"{time.perf_counter() - start:.2f} s")
                assert response.ok, response.text()
            print(f"{name:<20}", *seconds, flush=True)

        def link(text: str) -> str | None:
            return tab.get_by_role("link", name=text).first.get_attribute("href")

        visit("runs", "/")
        visit("a run", "/run?run=last")
        over_time = link("Over time")
        visit("a finding's cases", link("List its cases"))
        visit("the next page", link("Next page"))
        visit("passes", "/cases?run=last&outcome=pass")
        visit("a case", tab.locator(".tools a").last.get_attribute("href"))
        visit("findings over time", over_time)
        visit("a comparison", "/compare?base=last&new=last")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--failing", type=float, default=0.5, help="the share that fails")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        store_run(folder, options.cases, options.failing, 300)
        command = [Path(sys.executable).with_name("redrange"), "view"]
        env = os.environ | {"REDRANGE_HOME": str(folder / "home")}
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as view:
            try:
                browse(view.stdout.readline().split()[1])
            finally:
                view.terminate()


if __name__ == "__main__":
    main()
