"""Working the report: tall timelines, the pointer, the keyboard, dark and narrow windows."""

from pathlib import Path

import pytest
from playwright.sync_api import Page, expect
from report_page import FIRST_ROW, LAPTOP, ROW, open_report, search, timeline_picture, train_steps
from xspace_writer import Scope, write_xspace

# It reads a copy, since the browser warns of reading the page's own canvas more than once.
PIXELS = """([x, y, width, height]) => {
  const pen = new OffscreenCanvas(width, height).getContext("2d");
  pen.drawImage(document.getElementById("timeline"), -x, -y);
  return [...pen.getImageData(0, 0, width, height).data];
}"""


@pytest.fixture
def three_steps(tmp_path: Path) -> Path:
    return write_xspace(tmp_path / "t.xplane.pb", {"main": train_steps([90_000, 91_000, 92_000])})


def test_every_thread_of_a_tall_timeline_is_there_under_its_axis(page: Page, tmp_path: Path) -> None:
    threads = {f"thread {n}": [Scope(f"depth {depth}", depth, 900 - depth) for depth in range(4)] for n in range(115)}
    threads["last"] = [Scope("long one", 0, 1000)]
    page.set_viewport_size({"width": 1280, "height": 900})
    open_report(page, tmp_path, write_xspace(tmp_path / "t.xplane.pb", threads))
    expect(page.locator("#track-count")).to_contain_text("116 tracks")
    expect(page.locator("#left-out")).to_have_text("Nothing.")
    canvas = page.locator("#timeline")
    page.locator("#timeline-section").scroll_into_view_if_needed()
    axis = [0, 0, 1000, 20]
    axis_before = page.evaluate(PIXELS, axis)
    all_before = timeline_picture(page)

    page.locator("#search").fill("long one")
    page.locator("#next-match").click()
    expect(page.locator("#selection")).to_contain_text("on last")
    assert page.locator("#timeline-viewport").evaluate("box => box.scrollTop") > 5000
    assert page.evaluate(PIXELS, axis) == axis_before
    assert timeline_picture(page) != all_before
    expect(canvas).to_be_in_viewport(ratio=0.99)
    expect(page.locator("#zoom-in")).to_be_in_viewport()
    canvas.hover(position={"x": 600, "y": canvas.evaluate("canvas => canvas.clientHeight") - 15})
    expect(page.locator("#tooltip")).to_contain_text("long one")


def test_a_selection_stays_and_a_tooltip_goes_when_the_view_moves(
    page: Page, tmp_path: Path, three_steps: Path
) -> None:
    open_report(page, tmp_path, three_steps)
    canvas = page.locator("#timeline")
    page.locator("#zoom-in").click()
    canvas.click(position={"x": 600, "y": FIRST_ROW + ROW})
    canvas.drag_to(canvas, source_position={"x": 600, "y": FIRST_ROW}, target_position={"x": 500, "y": FIRST_ROW})
    expect(page.locator("#tooltip")).to_be_hidden()
    expect(page.locator("#selection")).to_contain_text("rows = 2")

    canvas.hover(position={"x": 610, "y": FIRST_ROW})
    expect(page.locator("#tooltip")).to_contain_text("train")
    page.keyboard.press("d")
    expect(page.locator("#tooltip")).to_be_hidden()
    canvas.hover(position={"x": 620, "y": FIRST_ROW})
    expect(page.locator("#tooltip")).to_be_visible()
    page.mouse.wheel(-50, 0)
    expect(page.locator("#tooltip")).to_be_hidden()
    expect(page.locator("#selection")).to_contain_text("rows = 2")


def test_the_keyboard_reaches_steps_and_events(page: Page, tmp_path: Path, three_steps: Path) -> None:
    open_report(page, tmp_path, three_steps)
    page.locator("#findings button").last.focus()
    for key in ["Tab", "ArrowRight", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#step-name")).to_contain_text("train 1,")

    # Past two tabs and three buttons.
    for _ in range(6):
        page.keyboard.press("Tab")
    expect(page.locator("#timeline")).to_be_focused()
    for key, name in [("ArrowDown", "load"), ("ArrowDown", "train"), ("ArrowDown", "work"), ("ArrowLeft", "load")]:
        page.keyboard.press(key)
        expect(page.locator("#selection strong")).to_have_text(name)
    page.keyboard.press("Enter")
    expect(page.locator("#range")).to_contain_text("to 12.00 µs")
    page.keyboard.press("Escape")
    expect(page.locator("#selection")).to_be_hidden()


@pytest.mark.parametrize("keys", ["wwwf", "WWWF"])
def test_letters_zoom_and_fit_in_either_case_from_anywhere(
    page: Page, tmp_path: Path, three_steps: Path, keys: str
) -> None:
    open_report(page, tmp_path, three_steps)
    ranges = [page.locator("#range").inner_text()]
    for key in keys:
        page.keyboard.press(key)
        ranges.append(page.locator("#range").inner_text())
    assert len(set(ranges)) == 4
    assert ranges[-1] == ranges[0]


def test_zooming_keeps_the_selection_in_view(page: Page, tmp_path: Path, three_steps: Path) -> None:
    open_report(page, tmp_path, three_steps)
    search(page, "load")
    for _ in range(20):
        page.locator("#timeline").press("w")
    # Its middle is at 5 µs.
    expect(page.locator("#range")).to_have_text("4.942 µs to 6.118 µs")
    expect(page.locator("#selection strong")).to_have_text("load")


def test_escape_closes_the_selection_the_ops_details_and_the_search_in_turn(
    page: Page, tmp_path: Path, three_steps: Path
) -> None:
    open_report(page, tmp_path, three_steps)
    page.locator("#search").fill("work")
    page.locator("#ops .op").click()
    page.get_by_role("button", name="Longest call").click()
    for panel in ["#selection", "#op-details", "#clear-marks"]:
        expect(page.locator(panel)).to_be_visible()
        page.keyboard.press("Escape")
        expect(page.locator(panel)).to_be_hidden()
    page.keyboard.type("/load")
    expect(page.locator("#search")).to_have_value("load")
    page.keyboard.press("Escape")
    expect(page.locator("#search")).to_have_value("")


def test_details_open_inside_the_window(page: Page, tmp_path: Path) -> None:
    page.set_viewport_size(LAPTOP)
    threads = {f"thread {n}": [Scope(f"op {n}", 0, 1000)] for n in range(60)}
    open_report(page, tmp_path, write_xspace(tmp_path / "t.xplane.pb", threads))
    box = page.locator("#timeline").bounding_box()
    assert box
    assert box["y"] + box["height"] > LAPTOP["height"], "the timeline must go on below the window"
    page.mouse.click(600, box["y"] + 35)
    expect(page.locator("#selection")).to_be_in_viewport(ratio=0.99)
    page.get_by_role("button", name="All its calls").click()
    expect(page.locator("#op-details")).to_be_in_viewport(ratio=0.99)


def test_the_page_follows_a_dark_system(page: Page, tmp_path: Path, three_steps: Path) -> None:
    open_report(page, tmp_path, three_steps)
    expect(page.locator("section").first).to_have_css("background-color", "rgb(255, 255, 255)")
    in_slice = [900, FIRST_ROW, 1, 1]
    assert page.evaluate(PIXELS, in_slice)[0] > 140
    page.emulate_media(color_scheme="dark")
    expect(page.locator("section").first).to_have_css("background-color", "rgb(27, 32, 41)")
    page.wait_for_function(f"box => ({PIXELS})(box)[0] < 140", arg=in_slice)


def test_a_narrow_window_keeps_every_column(page: Page, tmp_path: Path, grouped_trace: Path) -> None:
    page.set_viewport_size({"width": 700, "height": 2400})
    open_report(page, tmp_path, grouped_trace)
    headings = page.locator("#ops th").all()
    assert len(headings) >= 9
    for heading, cell in zip(headings, page.locator("#ops tbody tr").first.locator("td").all(), strict=True):
        expect(heading).to_be_in_viewport(ratio=0.99)
        right_edge = "cell => Math.round(cell.getBoundingClientRect().right)"
        assert cell.evaluate(right_edge) == heading.evaluate(right_edge)
    assert page.evaluate("document.documentElement.scrollWidth") <= 700
