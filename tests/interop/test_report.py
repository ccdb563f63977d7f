"""The report in Chromium with the network off, and a slow node in every view."""

from dataclasses import dataclass
from pathlib import Path

import pytest
from branches import MICROSECOND, write_run
from playwright.sync_api import Page, expect
from programs import ROOT, record_example, traceme_json
from report_page import op_names, open_report, sort_ops
from xspace_writer import Arguments, Scope, write_xspace

MARKUP = "</script><img src=x onerror=alert(1)>"


@dataclass
class View:
    time_range: str
    picture: str


def test_the_op_table_sorts_and_searches(page: Page, tmp_path: Path, grouped_trace: Path) -> None:
    open_report(page, tmp_path, grouped_trace)
    page.locator("#search").fill("MATMUL")
    sort_ops(page, "Op")
    assert op_names(page) == ["deep1/matmul", "deep2/matmul", "deep3/matmul"]
    sort_ops(page, "Op")
    assert op_names(page) == ["deep3/matmul", "deep2/matmul", "deep1/matmul"]
    sort_ops(page, "Self")
    assert op_names(page) == [op["name"] for op in traceme_json("ops", grouped_trace, "--name", "matmul")]
    page.locator("#search").fill("no such op")
    expect(page.locator("#op-count")).to_contain_text("0 of")


def test_the_flame_graph_zooms(page: Page, tmp_path: Path, grouped_trace: Path) -> None:
    open_report(page, tmp_path, grouped_trace)
    frame = page.locator("#flame").get_by_label("deep2/matmul")
    other = page.locator("#flame").get_by_label("deep1/matmul")
    frame.click()
    assert frame.evaluate("frame => frame.offsetWidth === frame.parentNode.offsetWidth")
    expect(other).to_have_count(0)
    page.locator("#flame-reset").click()
    expect(other).to_have_count(1)


def test_the_timeline_zooms_and_pans(page: Page, tmp_path: Path, grouped_trace: Path) -> None:
    open_report(page, tmp_path, grouped_trace)
    canvas = page.locator("#timeline")

    def view() -> View:
        return View(page.locator("#range").inner_text(), canvas.evaluate("canvas => canvas.toDataURL()"))

    views = [view()]
    page.locator("#zoom-in").click()
    views.append(view())
    canvas.drag_to(canvas, source_position={"x": 600, "y": 60}, target_position={"x": 500, "y": 60})
    views.append(view())
    page.keyboard.down("Control")
    page.mouse.wheel(0, -200)
    page.keyboard.up("Control")
    expect(page.locator("#range")).not_to_have_text(views[-1].time_range)
    views.append(view())
    assert len({seen.time_range for seen in views}) == 4
    assert len({seen.picture for seen in views}) == 4
    page.locator("#zoom-reset").click()
    assert view().time_range == views[0].time_range
    canvas.hover(position={"x": 600, "y": 35})
    expect(page.locator("#tooltip")).to_contain_text("of the step")
    page.get_by_role("button", name="Median:").click()
    expect(page.locator("#tabs [aria-pressed=true]")).to_contain_text("Median:")


def test_two_hosts_show_their_shared_steps(page: Page, tmp_path: Path) -> None:
    open_report(page, tmp_path, *(ROOT / f"tests/traces/tf_host_{host}.xplane.pb" for host in "ab"))
    expect(page.locator("#charts .axis span")).to_have_text([f"train {number}" for number in range(2, 6)])
    expect(page.locator("#notes")).to_contain_text("not on every host")


@pytest.mark.parametrize("as_steps", [True, False])
def test_markup_stays_text(page: Page, tmp_path: Path, as_steps: bool) -> None:
    """It names the scope, thread, argument and value, and either a step or an unfinished scope."""
    args: Arguments = {MARKUP: MARKUP, "_r" if as_steps else "_unfinished": 1}
    open_report(page, tmp_path, write_xspace(tmp_path / "t.xplane.pb", {MARKUP: [Scope(MARKUP, 0, 1000, args)]}))
    own_parts = ["#charts", "#tabs"] if as_steps else ["#unfinished"]
    for part in ["#findings", "#flame", *own_parts]:
        expect(page.locator(part)).to_contain_text(MARKUP)
    page.locator("#search").fill(MARKUP)
    sort_ops(page, "Op")
    assert op_names(page) == [MARKUP]
    page.locator("#flame button").last.click()
    page.locator("#timeline").hover(position={"x": 300, "y": 65 if as_steps else 35})
    expect(page.locator("#tooltip")).to_contain_text(f"{MARKUP} = {MARKUP}")
    page.locator("#timeline").click(position={"x": 300, "y": 65 if as_steps else 35})
    expect(page.locator("#selection")).to_contain_text(f"{MARKUP} = {MARKUP}")
    page.locator("#ops .op").click()
    expect(page.locator("#op-details")).to_contain_text(f"{MARKUP}: 1.00 µs in 1 call")
    expect(page.locator("img")).to_have_count(0)


def test_commands_are_shown_as_code_and_a_names_backticks_stay(page: Page, tmp_path: Path) -> None:
    open_report(page, tmp_path, write_xspace(tmp_path / "t.xplane.pb", {"main": [Scope("select `a`", 0, 1000)]}))
    expect(page.locator("#findings")).to_contain_text('"select `a`" has 100%')
    expect(page.locator("#notes code").first).to_contain_text("trace_step!")
    expect(page.locator("#notes")).not_to_contain_text("`")


def test_an_empty_trace_has_a_page(page: Page, tmp_path: Path) -> None:
    open_report(page, tmp_path, write_xspace(tmp_path / "t.xplane.pb", {"idle": []}))
    expect(page.locator("#left-out")).to_have_text("Nothing.")
    expect(page.locator("#timeline")).to_be_hidden()


def test_the_report_and_the_command_name_the_same_op_in_the_slowed_example(page: Page, tmp_path: Path) -> None:
    trace = record_example(tmp_path / "logs", "--slow=deep3/matmul", "--slow-by=20")
    first = traceme_json("critical-path", trace, "--summary")["ops"][0]["name"]
    open_report(page, tmp_path, trace)
    expect(page.locator("#findings")).to_contain_text(f'The op that sets step time most is "{first}"')


# At their own speeds, these are the largest op on the path, the least, and one off the path.
@pytest.mark.parametrize("node", ["deep1", "deep2", "wide"])
def test_a_slow_node_on_the_path_is_named_by_every_view(page: Page, tmp_path: Path, node: str) -> None:
    before = write_run(tmp_path / "before.xplane.pb")
    after = write_run(tmp_path / "after.xplane.pb", **{node: 2000})
    assert traceme_json("critical-path", after, "--summary")["ops"][0]["name"] == node

    diff = traceme_json("diff", before, after)
    assert diff["steps"][0]["verdict"] == "slower"
    assert diff["ops"][0]["name"] == node
    assert diff["ops"][0]["verdict"] == "slower"

    open_report(page, tmp_path, after)
    expect(page.locator("#findings")).to_contain_text(f'The op that sets step time most is "{node}"')
    assert op_names(page)[0] == node


def test_a_slow_node_within_its_slack_leaves_step_time_unchanged(tmp_path: Path) -> None:
    before = write_run(tmp_path / "before.xplane.pb", wide=200)
    after = write_run(tmp_path / "after.xplane.pb", wide=700)

    diff = traceme_json("diff", before, after)
    [step] = [row for row in diff["steps"] if row["measure"] == "median"]
    assert step["verdict"] == "unchanged"
    assert step["before_ns"] == step["after_ns"] == 820 * MICROSECOND
    [change] = [op for op in diff["ops"] if op["name"] == "wide"]
    assert change["verdict"] == "slower"
    assert change["before_ns"] == 200 * MICROSECOND
    assert change["after_ns"] == 700 * MICROSECOND

    # It is now the longest op, and still adds nothing to the path.
    ops = traceme_json("critical-path", after, "--summary")["ops"]
    assert ops[0]["name"] == "deep1"
    longest = max(ops, key=lambda op: op["self_ns"])
    assert longest["name"] == "wide"
    assert longest["run_ns"] == 0
