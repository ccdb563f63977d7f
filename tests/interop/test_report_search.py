"""Finding steps, ops and events in the report, and the view that its address holds."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, expect
from programs import traceme
from report_page import LAPTOP, STEP_PERIOD, op_names, open_report, open_suggested_report, search, train_steps
from xspace_writer import Scope, write_xspace


def write_requests(path: Path, count: int, padding: int) -> Path:
    """Later requests are slower. Each has an id on its root, and a user and `padding` bytes on a scope inside it."""
    scopes = []
    for number in range(count):
        start = number * STEP_PERIOD
        padded = {key: f"{number} {'x' * (padding // 3)}" for key in "abc"}
        scopes.append(Scope("GET", start, start + 100_000 + number, {"_r": 1, "step_num": number, "id": f"r-{number}"}))
        scopes += [
            Scope("query", start + n, start + n + 1, {"user": f"u{number}", "n": n, **padded}) for n in (1, 3, 5)
        ]
    return write_xspace(path, {"main": scopes})


@pytest.fixture(scope="module")
def requests(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Too many for each to have a bar or a timeline."""
    return write_requests(tmp_path_factory.mktemp("requests") / "t.xplane.pb", 3000, padding=750)


def test_a_step_is_found_by_its_number_name_or_argument(page: Page, tmp_path: Path, requests: Path) -> None:
    page.set_viewport_size(LAPTOP)
    open_report(page, tmp_path, requests)
    for text, number in [
        ("2998", 2998),
        ("get 2997", 2997),
        ("id=r-2996", 2996),
        (" r-2995 ", 2995),
        ("user = u2994", 2994),
    ]:
        search(page, text)
        expect(page.locator("#found-steps button")).to_have_text([f"GET {number}, 103 µs"])
        expect(page.locator("#step-name")).to_contain_text(f"GET {number},")
        expect(page.locator("#timeline")).to_be_in_viewport()


def test_a_step_without_a_timeline_has_its_time_and_its_command(page: Page, tmp_path: Path, requests: Path) -> None:
    open_report(page, tmp_path, requests)
    search(page, "id=r-1000")
    expect(page.locator("#step-name")).to_have_text("GET 1000, 101 µs")
    expect(page.locator("#timeline")).to_be_hidden()
    open_suggested_report(page, tmp_path, "#step-command")
    expect(page.locator("#step-name")).to_have_text("GET 1000, 101 µs")
    expect(page.locator("#timeline")).to_be_visible()


def test_an_argument_that_the_page_lacks_gives_the_command_that_finds_it(
    page: Page, tmp_path: Path, requests: Path
) -> None:
    open_report(page, tmp_path, requests)
    search(page, "user=u1000")
    expect(page.locator("#found-nothing")).to_be_visible()
    open_suggested_report(page, tmp_path, "#search-command")
    expect(page.locator("#step-name")).to_contain_text("GET 1000,")


def test_a_step_beyond_the_pages_list_gives_the_command_that_draws_it(page: Page, tmp_path: Path) -> None:
    roots = [
        Scope("GET", 10_000 * n, 10_000 * n + 1000 + n, {"_r": 1, "step_num": n, "url": "x" * 290}) for n in range(8000)
    ]
    open_report(page, tmp_path, write_xspace(tmp_path / "t.xplane.pb", {"main": roots}))
    expect(page.locator("#left-out")).to_contain_text("steps, the fastest, from the search")
    page.goto(f"{page.url}#step=5")
    open_suggested_report(page, tmp_path, "#search-command")
    expect(page.locator("#step-name")).to_contain_text("GET 5,")


def test_search_ignores_outer_spaces_and_finds_files(page: Page, tmp_path: Path, grouped_trace: Path) -> None:
    open_report(page, tmp_path, grouped_trace)
    page.locator("#search").fill("matmul ")
    assert sorted(op_names(page)) == ["deep1/matmul", "deep2/matmul", "deep3/matmul"]
    search(page, "network.rs")
    assert "load batch" in op_names(page)
    assert "deep1/matmul" not in op_names(page)
    expect(page.locator("#selection")).to_contain_text("examples/executor/network.rs")


def test_reload_and_back_return_to_the_view(page: Page, tmp_path: Path) -> None:
    open_report(page, tmp_path, write_xspace(tmp_path / "t.xplane.pb", {"main": train_steps([90_000, 91_000, 92_000])}))
    page.locator(".step").first.click()
    search(page, "load")
    page.locator("#timeline").press("Enter")
    expect(page).to_have_url(re.compile("#step=0&from=0&to=12000&event=.*&search=load$"))

    def expect_zoomed_to_load() -> None:
        expect(page.locator("#step-name")).to_contain_text("train 0,")
        expect(page.locator("#range")).to_contain_text("to 12.00 µs")
        expect(page.locator("#selection strong")).to_have_text("load")
        expect(page.locator("#search")).to_have_value("load")

    page.reload()
    expect_zoomed_to_load()
    page.locator(".step").nth(1).click()
    page.locator("#ops .op").click()
    page.go_back()
    expect(page.locator("#op-details")).to_be_hidden()
    expect(page.locator("#step-name")).to_contain_text("train 1,")
    page.go_back()
    expect_zoomed_to_load()
    page.go_back()
    expect(page.locator("#step-name")).to_contain_text("train 2,")
    for _ in range(3):
        page.go_forward()
    expect(page.locator("#op-details strong")).to_have_text("load")


def test_steps_that_share_a_number_each_have_an_address(page: Page, tmp_path: Path) -> None:
    evaluation = Scope("eval", 500_000, 510_000, {"_r": 1, "step_num": 0})
    open_report(page, tmp_path, write_xspace(tmp_path / "t.xplane.pb", {"main": [*train_steps([90_000]), evaluation]}))
    page.locator("#search").fill("0")
    for name in ["eval 0", "train 0"]:
        page.locator("#found-steps").get_by_role("button", name=name).click()
        page.reload()
        expect(page.locator("#step-name")).to_contain_text(name)


def test_a_wrong_address_opens_the_usual_view(page: Page, tmp_path: Path) -> None:
    open_report(page, tmp_path, write_xspace(tmp_path / "t.xplane.pb", {"main": train_steps([90_000])}))
    whole = page.locator("#range").inner_text()
    page.goto(f"{page.url}#step=<b>&nth=x&host=%&op=none&from=NaN&to=Infinity&event=99.-1")
    expect(page.locator("#search")).to_have_value("<b>")
    expect(page.locator("#step-name")).to_contain_text("train 0,")
    expect(page.locator("#range")).to_have_text(whole)


def test_the_address_holds_the_view_of_a_page_that_is_served(browser: Browser, tmp_path: Path) -> None:
    trace = write_xspace(tmp_path / "t.xplane.pb", {"main": train_steps([90_000, 91_000, 92_000])})
    traceme("report", trace, "-o", tmp_path / "report.html")
    with browser.new_context(offline=True) as context:
        context.route("**", lambda route: route.fulfill(path=tmp_path / "report.html"))
        page = context.new_page()
        page.goto("http://localhost/report.html#step=1")
        search(page, "0")
        expect(page).to_have_url("http://localhost/report.html#step=0&search=0")
        page.go_back()
        expect(page.locator("#step-name")).to_contain_text("train 1,")
