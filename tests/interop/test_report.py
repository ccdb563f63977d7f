"""The report in Chromium with the network off, and the example's slow node in every view."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from conftest import ROOT, record_example
from playwright.sync_api import Browser, Page, expect, sync_playwright
from xspace_writer import write_xspace

MARKUP = "</script><img src=x onerror=alert(1)>"


def traceme(*arguments: str | Path) -> Any:  # noqa: ANN401 (JSON)
    command = ["cargo", "run", "--quiet", "--features", "cli", "--", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, timeout=900).stdout)


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    chromium = shutil.which("chromium")
    assert chromium, "chromium must be on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser: Browser, tmp_path: Path) -> Iterator[Page]:
    """Fails the test on any message, error or dialog, and any request but the one for the report."""
    expect.set_options(timeout=30_000)
    problems: list[str] = []
    requests: list[str] = []
    with browser.new_context(offline=True, viewport={"width": 1280, "height": 2400}) as context:
        page = context.new_page()
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("dialog", lambda dialog: problems.append(dialog.message))
        page.on("request", lambda request: requests.append(request.url))
        yield page
    assert problems == []
    assert requests == [(tmp_path / "report.html").as_uri()]


def open_report(page: Page, directory: Path, *traces: Path) -> None:
    traceme("report", *traces, "-o", directory / "report.html")
    page.goto((directory / "report.html").as_uri())


def op_names(page: Page) -> list[str]:
    return page.locator("#ops tbody tr:visible td:first-child").all_text_contents()


def test_the_op_table_sorts_and_searches(page: Page, tmp_path: Path, grouped_trace: Path) -> None:
    open_report(page, tmp_path, grouped_trace)
    page.locator("#search").fill("MATMUL")
    page.get_by_role("button", name="Op", exact=True).click()
    assert op_names(page) == ["deep1/matmul", "deep2/matmul", "deep3/matmul"]
    page.locator("#ops th").first.click()
    assert op_names(page) == ["deep3/matmul", "deep2/matmul", "deep1/matmul"]
    page.locator("#ops th", has_text="Self").click()
    assert op_names(page) == [op["name"] for op in traceme("ops", grouped_trace, "--name", "matmul")]
    page.locator("#search").fill("no such op")
    expect(page.locator("#op-count")).to_contain_text("0 of")


def test_the_flame_graph_zooms(page: Page, tmp_path: Path, grouped_trace: Path) -> None:
    open_report(page, tmp_path, grouped_trace)
    frame, other = (page.locator("#flame").get_by_label(name) for name in ["deep2/matmul", "deep1/matmul"])
    frame.click()
    assert frame.evaluate("frame => frame.offsetWidth === frame.parentNode.offsetWidth")
    expect(other).to_have_count(0)
    page.locator("#flame-reset").click()
    expect(other).to_have_count(1)


def test_the_timeline_zooms_and_pans(page: Page, tmp_path: Path, grouped_trace: Path) -> None:
    open_report(page, tmp_path, grouped_trace)
    canvas = page.locator("#timeline")

    def view() -> tuple[str, str]:
        return page.locator("#range").inner_text(), canvas.evaluate("canvas => canvas.toDataURL()")

    views = [view()]
    page.locator("#zoom-in").click()
    views.append(view())
    canvas.drag_to(canvas, source_position={"x": 600, "y": 60}, target_position={"x": 500, "y": 60})
    views.append(view())
    page.keyboard.down("Control")
    page.mouse.wheel(0, -200)
    page.keyboard.up("Control")
    expect(page.locator("#range")).not_to_have_text(views[-1][0])
    views.append(view())
    assert [len(set(part)) for part in zip(*views, strict=True)] == [4, 4]
    page.locator("#zoom-reset").click()
    assert view()[0] == views[0][0]
    canvas.hover(position={"x": 600, "y": 35})
    expect(page.locator("#tooltip")).to_contain_text("of the step")
    page.get_by_role("button", name="Median:").click()
    expect(page.locator("#tabs [aria-pressed=true]")).to_contain_text("Median:")


def test_two_hosts_show_their_shared_steps(page: Page, tmp_path: Path) -> None:
    open_report(page, tmp_path, *(ROOT / f"tests/traces/tf_host_{host}.xplane.pb" for host in "ab"))
    expect(page.locator(".axis span")).to_have_text([f"train {number}" for number in range(2, 6)])
    expect(page.locator("#notes")).to_contain_text("not on every host")


@pytest.mark.parametrize("as_steps", [True, False])
def test_markup_stays_text(page: Page, tmp_path: Path, as_steps: bool) -> None:
    """It names the scope, thread, argument and value, and either a step or an unfinished scope."""
    args: dict[str, float | str] = {MARKUP: MARKUP, "_r" if as_steps else "_unfinished": 1}
    open_report(page, tmp_path, write_xspace(tmp_path / "t.xplane.pb", MARKUP, [(0, 1000)], args))
    for part in ["#findings", "#flame", *(["#charts", "#tabs"] if as_steps else ["#unfinished"])]:
        expect(page.locator(part)).to_contain_text(MARKUP)
    page.locator("#search").fill(MARKUP)
    page.locator("#ops th").first.click()
    assert op_names(page) == [MARKUP]
    page.locator("#flame button").last.click()
    page.locator("#timeline").hover(position={"x": 180, "y": 65 if as_steps else 35})
    expect(page.locator("#tooltip")).to_contain_text(f"{MARKUP} = {MARKUP}")
    page.locator("#zoom-in").click()
    expect(page.locator("img")).to_have_count(0)


def test_an_empty_trace_has_a_page(page: Page, tmp_path: Path) -> None:
    open_report(page, tmp_path, write_xspace(tmp_path / "t.xplane.pb", "idle", [], {}))
    expect(page.locator("#left-out")).to_have_text("Nothing.")
    expect(page.locator("#timeline")).to_be_hidden()


# At their own speed, these are the largest and the least of the three products on the path.
@pytest.mark.parametrize("node", ["deep2/matmul", "deep3/matmul"])
def test_a_slow_node_on_the_path_is_named_by_every_view(page: Page, tmp_path: Path, node: str) -> None:
    before = record_example(tmp_path / "before", "--steps=15")
    after = record_example(tmp_path / "after", "--steps=15", f"--slow={node}", "--slow-by=20")
    assert traceme("critical-path", after, "--summary")["ops"][0]["name"] == node
    diff = traceme("diff", before, after)
    assert (diff["steps"][0]["verdict"], diff["ops"][0]["name"], diff["ops"][0]["verdict"]) == (
        "slower",
        node,
        "slower",
    )
    open_report(page, tmp_path, after)
    expect(page.locator("#findings")).to_contain_text(f'The op that sets step time most is "{node}"')
    assert op_names(page)[0] == node


def test_a_slow_node_within_its_slack_leaves_step_time_unchanged(tmp_path: Path) -> None:
    """The machine's speed can change between two runs, so pairs are recorded until one is steady. A pair counts only
    if the diff sees the slow node too, so one that is too noisy to show any change does not pass."""
    seen = []
    for attempt in range(60):
        before = record_example(tmp_path / f"before{attempt}", "--steps=12")
        after = record_example(tmp_path / f"after{attempt}", "--steps=12", "--slow=wide", "--slow-by=2")
        diff, ops = traceme("diff", before, after), traceme("critical-path", after, "--summary")["ops"]
        [change], [wide] = ([op for op in rows if op["name"] == "wide"] for rows in [diff["ops"], ops])
        seen.append((change["verdict"], diff["steps"][0]["verdict"], wide["run_ns"] < wide["self_ns"] / 4))
        if seen[-1] == ("slower", "unchanged", True):
            return
    pytest.fail(f"the node's verdict, the step's, and whether it was off the path: {seen}")
