"""The report's steps, hosts, causes, thread states and counters."""

import re
from pathlib import Path

from playwright.sync_api import Page, expect
from programs import cargo
from report_page import (
    FIRST_ROW,
    LAPTOP,
    ROW,
    STEP_PERIOD,
    copied_text,
    open_report,
    open_suggested_report,
    train_steps,
)
from xspace_writer import Scope, write_xspace


def test_every_bar_opens_its_step_and_the_open_one_is_marked(page: Page, tmp_path: Path) -> None:
    trace = write_xspace(tmp_path / "t.xplane.pb", {"main": train_steps([90_000 + 100 * n for n in range(24)])})
    open_report(page, tmp_path, trace)
    for number in range(24):
        page.locator(".step").nth(number).click()
        expect(page.locator("#step-name")).to_contain_text(f"train {number},")
        expect(page.locator("#timeline")).to_be_visible()
        expect(page.locator(".step[aria-pressed=true]")).to_have_attribute("aria-label", re.compile(f"train {number},"))


def test_a_step_that_did_not_fit_gives_the_command_that_draws_it(page: Page, tmp_path: Path) -> None:
    scopes = []
    for number in range(100):
        start = number * STEP_PERIOD
        scopes.append(Scope("train", start, start + 5000 + number, {"_r": 1, "step_num": number}))
        for op in range(100):
            wordy = {key: f"{number} {op} {'x' * 280}" for key in "abc"}
            scopes.append(Scope("op", start + 10 * op, start + 10 * op + 5, {**wordy}))
    trace = write_xspace(tmp_path / "it's long.xplane.pb", {"main": scopes})
    open_report(page, tmp_path, trace)
    expect(page.locator("#undrawn-legend")).to_be_visible()
    page.locator(".step:not(.drawn)").nth(3).click()
    expect(page.locator("#timeline")).to_be_hidden()

    assert open_suggested_report(page, tmp_path, "#step-command") == ["report", str(trace), "--step", "3"]
    expect(page.locator("#tabs [aria-pressed=true]")).to_contain_text("Chosen: train 3,")
    expect(page.locator("#timeline")).to_be_visible()
    expect(page.locator("#step-command")).to_be_hidden()


def test_the_faster_host_has_its_name_times_and_timeline(page: Page, tmp_path: Path) -> None:
    slow = write_xspace(tmp_path / "tortoise.xplane.pb", {"main": train_steps([190_000, 290_000, 390_000])})
    fast = write_xspace(tmp_path / "hare.xplane.pb", {"main": train_steps([40_000, 50_000, 60_000])})
    open_report(page, tmp_path, slow, fast)
    expect(page.locator("#hosts tr", has_text="hare").locator("td")).to_have_text(
        ["hare", "60.0 µs", "", "70.0 µs", "3", "", "9"]
    )
    page.locator(".step").first.hover()
    expect(page.locator("#tooltip")).to_contain_text("50.0 µs on hare")
    expect(page.locator("#step-name")).to_have_text("train 2 on tortoise, 400 µs")
    page.locator("#step-hosts").get_by_role("button", name="hare").click()
    expect(page.locator("#step-name")).to_have_text("train 2 on hare, 70.0 µs")
    expect(page.locator("#range")).to_contain_text("to 70.0 µs")


def test_the_gap_between_two_hosts_is_stated(page: Page, tmp_path: Path) -> None:
    slow = write_xspace(tmp_path / "tortoise.xplane.pb", {"main": train_steps([190_000, 290_000, 390_000])})
    fast = write_xspace(tmp_path / "hare.xplane.pb", {"main": train_steps([40_000, 50_000, 60_000])})
    open_report(page, tmp_path, slow, fast)
    expect(page.locator("#hosts th").nth(2)).to_have_text("Over the fastest")
    expect(page.locator("#hosts tr", has_text="tortoise").locator("td").nth(2)).to_have_text("240 µs")
    expect(page.locator("#step-gap")).to_have_text("On tortoise it took 330 µs more than on hare.")
    page.locator("#step-hosts").get_by_role("button", name="hare").click()
    page.reload()
    expect(page.locator("#step-gap")).to_have_text("On hare it took 330 µs less than on tortoise.")


def wordy_step(count: int) -> list[Scope]:
    """Each of its ops takes about 1 kB of the page."""
    ops = [Scope("op", 10 * n, 10 * n + 5, {key: f"{n} {'x' * 290}" for key in "abc"}) for n in range(count)]
    return [Scope("train", 0, 10 * count, {"_r": 1, "step_num": 0}), *ops]


def test_the_page_that_is_offered_for_more_of_a_step_has_more(page: Page, tmp_path: Path) -> None:
    open_report(page, tmp_path, write_xspace(tmp_path / "t.xplane.pb", {"main": wordy_step(5000)}))
    expect(page.locator("#timeline-left-out")).to_contain_text("events, the shortest")
    expect(page.locator("#step-command")).to_contain_text("a page with more of it")
    open_suggested_report(page, tmp_path, "#step-command")
    expect(page.locator("#timeline-left-out")).to_be_empty()
    expect(page.locator("#step-command")).to_be_hidden()


def test_a_step_that_no_page_can_hold_gives_the_command_that_exports_it(page: Page, tmp_path: Path) -> None:
    trace = write_xspace(tmp_path / "t.xplane.pb", {"main": wordy_step(10_000)})
    open_report(page, tmp_path, trace, "--step=0")
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    assert copied_text(page, "#step-command") == f"traceme export {trace} --step 0 -o step-0.pftrace"


def test_a_chosen_step_is_in_view(page: Page, tmp_path: Path) -> None:
    page.set_viewport_size(LAPTOP)
    work = [500_000 if number % 10 == 0 else 90_000 for number in range(100)]
    open_report(page, tmp_path, write_xspace(tmp_path / "t.xplane.pb", {"main": train_steps(work)}), "--step=55")
    expect(page.locator("#step-name")).to_contain_text("train 55,")
    expect(page.locator("#step-name")).to_be_in_viewport()
    expect(page.locator("#timeline")).to_be_in_viewport(ratio=0.99)


def test_slow_steps_are_grouped_by_cause(page: Page, tmp_path: Path) -> None:
    work = [90_000] * 9
    work[2] = 290_000
    work[6] = 490_000
    open_report(page, tmp_path, write_xspace(tmp_path / "t.xplane.pb", {"main": train_steps(work)}))
    expect(page.locator("#causes tbody td")).to_have_text(
        ['more time in "work", within jitter', "train 6, 500 µs", "2", "600 µs", "100.0%"]
    )
    page.locator(".step").nth(2).click()
    expect(page.locator("#step-cause")).to_have_text('Slow: 200 µs over the median step: 200 µs more in "work".')
    page.locator("#causes").get_by_role("button", name="train 6").click()
    expect(page.locator("#step-name")).to_contain_text("train 6")


def test_the_timeline_shows_that_a_thread_was_blocked_on_a_lock(page: Page, tmp_path: Path) -> None:
    trace = tmp_path / "lock.xplane.pb"
    cargo("run", "--quiet", "--example", "causes", "--", "--plant=lock", "--save", trace)
    open_report(page, tmp_path, trace, "--step=25")
    expect(page.locator("#state-legend")).to_be_visible()
    page.locator("#search").fill("embed")
    page.locator("#next-match").click()
    # Zoomed to "embed". The states are below the three rows of scopes.
    page.locator("#timeline").press("Enter")
    row_of_states = FIRST_ROW + 3 * ROW
    blocked = []
    for x in range(300, 1100, 50):
        page.locator("#timeline").hover(position={"x": x, "y": row_of_states})
        blocked.append(page.locator("#tooltip strong").inner_text() == "blocked on a lock or channel")
    assert any(blocked)
    expect(page.locator("#tooltip")).to_contain_text("The state of main")
    expect(page.locator("#counters")).to_contain_text("resident memory")


def test_a_counter_keeps_its_peak_and_has_a_row_in_the_timeline(page: Page, tmp_path: Path) -> None:
    samples = [Scope("queue", 100 * n, 100 * n, {"value": 9000 if n == 1234 else 7}) for n in range(5000)]
    threads = {"main": train_steps([90_000]), "_counters_": samples}
    open_report(page, tmp_path, write_xspace(tmp_path / "t.xplane.pb", threads))
    expect(page.locator("#counters .counter")).to_contain_text("queue7 to 9,000, last 7")
    # From the critical path, through the thread's two rows.
    for _ in range(4):
        page.locator("#timeline").press("ArrowDown")
    expect(page.locator("#selection .details")).to_contain_text("7\nThe value of queue")
