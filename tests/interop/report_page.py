"""Opens a report, and reads and works its page."""

import shlex
from pathlib import Path

from playwright.sync_api import Page, ViewportSize
from programs import traceme, traceme_json
from xspace_writer import Scope

# In pixels from the timeline's top: the middle of the first thread's first row, below a critical path, and a row's height.
FIRST_ROW = 65
ROW = 19
STEP_PERIOD = 1_000_000
LAPTOP: ViewportSize = {"width": 1280, "height": 720}


def open_report(page: Page, directory: Path, *arguments: Path | str) -> None:
    traceme_json("report", *arguments, "-o", directory / "report.html")
    page.goto((directory / "report.html").as_uri())


def op_names(page: Page) -> list[str]:
    return page.locator("#ops .op").all_text_contents()


def sort_ops(page: Page, column: str) -> None:
    page.locator("#ops thead").get_by_role("button", name=column, exact=True).click()


def timeline_picture(page: Page) -> str:
    return str(page.locator("#timeline").evaluate("canvas => canvas.toDataURL()"))


def copied_text(page: Page, panel: str) -> str:
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.locator(f"{panel} .copy").click()
    page.locator(panel).get_by_text("Copied").wait_for()
    return str(page.evaluate("navigator.clipboard.readText()"))


def open_suggested_report(page: Page, directory: Path, panel: str) -> list[str]:
    """Runs the panel's command, with another output, and opens that afresh. Returns its other arguments."""
    program, *arguments, output_option, _ = shlex.split(copied_text(page, panel))
    assert [program, output_option] == ["traceme", "-o"]
    traceme(*arguments, "-o", directory / "report.html")
    page.goto("about:blank")
    page.goto((directory / "report.html").as_uri())
    return arguments


def search(page: Page, text: str) -> None:
    page.locator("#search").fill(text)
    page.locator("#search").press("Enter")


def train_steps(work_ns: list[int]) -> list[Scope]:
    """Each step loads for 10 µs, and then works for the time given."""
    scopes = []
    for number, work in enumerate(work_ns):
        start = number * STEP_PERIOD
        loaded = start + 10_000
        scopes += [
            Scope("train", start, loaded + work, {"_r": 1, "step_num": number}),
            Scope("load", start, loaded),
            Scope("work", loaded, loaded + work, {"rows": number}),
        ]
    return scopes
