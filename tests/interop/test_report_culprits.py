"""Work outside a step that held it up. In every fifth request, in milliseconds:

refresh_cache  |=|.....................|=w=|
request          |=|.......................|=|
               0 1 2                   50  52
"""

from pathlib import Path

import pytest
from playwright.sync_api import Page, expect
from programs import traceme_json
from report_page import LAPTOP, op_names, open_report
from xspace_writer import Arguments, Scope, write_xspace

MS = 1_000_000
POLL_LINK = 100
HELD_UP = [4, 9, 14, 19]


def task(name: str, task_id: int, start: int, end: int, **args: int) -> Scope:
    return Scope(name, start, end, {"_a": 1, "_pt": POLL_LINK, "_p": task_id, **args})


def poll(name: str, task_id: int, start: int, end: int) -> Scope:
    return Scope(name, start, end, {"_ct": POLL_LINK, "_c": task_id})


@pytest.fixture
def trace(tmp_path: Path) -> Path:
    """The culprit's line comes after forty of other work."""
    worker, requests, refreshes = [], [], []
    for number in range(20):
        start = 100 * MS * number
        request = number + 1
        if number not in HELD_UP:
            requests.append(task("request", request, start + MS, start + 2 * MS, _r=1, step_num=number))
            worker.append(poll("request", request, start + MS, start + 2 * MS))
            continue
        refresh = 1000 + number
        refreshes.append(task("refresh_cache", refresh, start, start + 52 * MS))
        requests.append(task("request", request, start + MS, start + 53 * MS, _r=1, step_num=number))
        worker += [
            poll("refresh_cache", refresh, start, start + MS),
            poll("request", request, start + MS, start + 2 * MS),
            poll("refresh_cache", refresh, start + 50 * MS, start + 52 * MS),
            Scope("traceme::Wake", start + 51 * MS, start + 51 * MS, {"_wakes": request}),
            poll("request", request, start + 52 * MS, start + 53 * MS),
        ]
    idle: Arguments = {"_wait": 1}
    others = {f"other {n}": [Scope("idle", 0, 2000 * MS, idle)] for n in range(40)}
    return write_xspace(
        tmp_path / "t.xplane.pb", {"worker": worker, "requests": requests, **others, "tasks": refreshes}
    )


def test_the_op_table_agrees_with_the_findings_and_the_command(page: Page, tmp_path: Path, trace: Path) -> None:
    open_report(page, tmp_path, trace)
    expect(page.locator("#findings")).to_contain_text('sets step time most is "refresh_cache" (waiting), with 88%')
    assert op_names(page)[:2] == [op["name"] for op in traceme_json("critical-path", trace, "--summary")["ops"][:2]]
    # The table adds the time in which it ran.
    assert page.locator("#ops td").all_text_contents()[:3] == ["refresh_cache", "200 ms", "89.3%"]


def test_a_culprit_leads_to_each_step_that_it_held_up(page: Page, tmp_path: Path, trace: Path) -> None:
    page.set_viewport_size(LAPTOP)
    open_report(page, tmp_path, trace)
    page.locator("#findings").get_by_role("button", name="refresh_cache").first.click()
    expect(page.locator("#op-details")).to_contain_text("It held up 4 of this page's steps")
    for number in HELD_UP:
        page.locator("#op-details").get_by_role("button", name=f"50.0 ms of request {number}").click()
        expect(page.locator("#step-name")).to_contain_text(f"request {number},")
        expect(page.locator("#step-name")).to_be_in_viewport()
        expect(page.locator("#selection")).to_contain_text("Not of this step, but held it up")


def test_a_culprit_is_in_view_when_its_step_opens(page: Page, tmp_path: Path, trace: Path) -> None:
    page.set_viewport_size(LAPTOP)
    open_report(page, tmp_path, trace, "--step=9")
    expect(page.locator("#culprit-legend")).to_be_visible()
    canvas = page.locator("#timeline")
    tooltips = []
    for y in range(60, 200, 10):
        canvas.hover(position={"x": 600, "y": y})
        tooltips.append(page.locator("#tooltip").text_content() or "")
    assert any(text.startswith("refresh_cache") and "but held it up" in text for text in tooltips)
