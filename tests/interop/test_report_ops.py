"""From an op to where it ran, and ops with long names."""

from pathlib import Path

from playwright.sync_api import Page, expect
from report_page import copied_text, op_names, open_report, sort_ops, timeline_picture, train_steps
from xspace_writer import Arguments, Scope, encode_plane, write_xspace


def kernel(operation: str, scalar: str = "float") -> str:
    """A name of 1.5 kB, which is like the others but for two words in the middle."""
    filler = "Eigen::TensorMap<Eigen::Tensor<long, 1, 1, int>, 16, Eigen::MakePointer>, " * 7
    return f"void Eigen::internal::EigenMetaKernel<{filler}Eigen::{operation}<{filler}{scalar}, {filler}Device>(long)"


def write_kernels(path: Path) -> Path:
    """The host's launch of the first has the kernel's own name, and takes longer than any kernel."""
    names = [kernel("product_op"), kernel("sum_op"), kernel("sum_op", "half"), kernel("quotient_op")]
    stream = [Scope(name, 1000 * (n + 1), 1000 * (n + 1) + 500 - 100 * n) for n, name in enumerate(names)]
    return write_xspace(path, {"main": [Scope(names[0], 0, 900)]}, {"Stream #1": stream})


def test_an_op_leads_to_its_distribution_and_its_longest_call(page: Page, tmp_path: Path) -> None:
    trace = write_xspace(tmp_path / "t.xplane.pb", {"main": train_steps([90_000, 700_000, 91_000, 92_000])})
    open_report(page, tmp_path, trace)
    page.get_by_role("button", name="Median:").click()
    page.locator("#ops .op", has_text="work").click()
    details = page.locator("#op-details")
    expect(details).to_contain_text("main: 973 µs in 4 calls")
    expect(details.get_by_label("3 calls of 81.9 µs to 98.3 µs")).to_be_visible()
    expect(details.get_by_label("1 call of 655 µs to 786 µs")).to_be_visible()
    details.get_by_role("button", name="Longest call, 700 µs").click()
    expect(page.locator("#step-name")).to_contain_text("train 1,")
    assert copied_text(page, "#selection") == "work\n700 µs, from 10.0 µs, on main\nrows = 1"
    details.get_by_role("button", name="Close").click()
    page.get_by_role("button", name="All its calls").click()
    expect(details.locator("strong")).to_have_text("work")


def test_an_op_leads_to_its_source_line(page: Page, tmp_path: Path, grouped_trace: Path) -> None:
    open_report(page, tmp_path, grouped_trace)
    page.locator("#ops .op", has_text="load batch").click()
    expect(page.locator("#op-details")).to_contain_text("examples/executor/")


def test_a_tpu_ops_longest_call_is_that_by_its_own_clock_and_both_clocks_are_named(page: Page, tmp_path: Path) -> None:
    def fusion(start: int, on_host: int, on_device: int) -> Scope:
        return Scope(
            "fusion", start, start + on_host, {"device_offset_ps": 1000 * start, "device_duration_ps": 1000 * on_device}
        )

    trace = tmp_path / "t.xplane.pb"
    trace.write_bytes(
        encode_plane(0, "/device:TPU:0", {"XLA Ops": [fusion(0, 109_000, 8000), fusion(200_000, 9000, 8220)]})
    )
    open_report(page, tmp_path, trace)
    page.locator("#ops .op").click()
    expect(page.locator("#op-details")).to_contain_text("16.2 µs in 2 calls, by the TPU's clock")
    page.get_by_role("button", name="Longest call, 8.22 µs").click()
    expect(page.locator("#selection")).to_contain_text("8.22 µs by the TPU's clock, from 200 µs")
    expect(page.locator("#selection")).to_contain_text("Drawn as 9.00 µs, by the host's clock")


def test_the_op_table_has_sums_and_allocations(page: Page, tmp_path: Path) -> None:
    args: Arguments = {"_allocations": 3, "_allocated_bytes": 1024, "_sums": 1, "rows": 700}
    scopes = [Scope("scan", 100 * n, 100 * n + 50, args) for n in range(2)]
    trace = tmp_path / "t.xplane.pb"
    trace.write_bytes(encode_plane(0, "/host:CPU", {"main": scopes}, {"_counts_allocations": 1}))
    open_report(page, tmp_path, trace)
    titles = page.locator("#ops th").all_text_contents()
    row = dict(zip(titles, page.locator("#ops td").all_text_contents(), strict=True))
    assert [row["Allocs"], row["Allocated"], row["rows"]] == ["6", "2.00 KiB", "1,400"]


def test_search_marks_the_timeline(page: Page, tmp_path: Path) -> None:
    open_report(page, tmp_path, write_xspace(tmp_path / "t.xplane.pb", {"main": train_steps([90_000])}))
    unmarked = timeline_picture(page)
    page.locator("#search").fill("O")
    expect(page.locator("#match-count")).to_have_text("2 events marked")
    assert timeline_picture(page) != unmarked
    page.locator("#clear-marks").click()
    assert timeline_picture(page) == unmarked
    page.locator("#search").fill("o")
    assert op_names(page) == ["work", "load"]
    for name in ["load", "work", "load"]:
        page.locator("#search").press("Enter")
        expect(page.locator("#selection strong")).to_have_text(name)


def test_long_names_show_what_differs_and_where_they_ran(page: Page, tmp_path: Path) -> None:
    open_report(page, tmp_path, write_kernels(tmp_path / "t.xplane.pb"))
    expect(page.locator("#ops .badge")).to_have_text(["GPU", "GPU", "GPU", "GPU", "host"])
    product, single, half, quotient, launch = op_names(page)
    assert launch == product
    assert "product_op" in product
    assert "quotient_op" in quotient
    assert "sum_op" in single
    assert "float" in single
    assert "half" in half
    assert max(len(name) for name in op_names(page)) < 120
    expect(page.locator("#flame").get_by_label(f"{product} (GPU)")).to_have_count(1)
    expect(page.locator("#findings")).to_contain_text('… (GPU)" has 36% of the self time on devices')


def test_long_names_are_searched_and_copied_whole(page: Page, tmp_path: Path) -> None:
    open_report(page, tmp_path, write_kernels(tmp_path / "t.xplane.pb"))
    page.locator("#search").fill(kernel("product_op"))
    expect(page.locator("#ops .badge")).to_have_text(["GPU", "host"])
    expect(page.locator("#match-count")).to_have_text("2 events marked")
    page.locator("#ops .op").first.click()
    expect(page.locator("#match-count")).to_have_text("1 event marked")
    assert copied_text(page, "#op-details").splitlines()[0] == f"{kernel('product_op')} (GPU)"


def test_names_that_differ_in_many_places_stay_distinct(page: Page, tmp_path: Path) -> None:
    names = [("-" * 150).join(["start", *f"{n:05b}", "end"]) for n in range(32)]
    scopes = [Scope(name, 10 * n, 10 * n + 5) for n, name in enumerate(names)]
    open_report(page, tmp_path, write_xspace(tmp_path / "t.xplane.pb", {"main": scopes}))
    assert len(set(op_names(page))) == len(names)


def test_thousands_of_ops_are_sorted_whole_and_made_as_they_are_scrolled_to(page: Page, tmp_path: Path) -> None:
    scopes = [Scope(f"op {n}", 10_000 * n, 10_000 * n + n + 1) for n in range(4300)]
    open_report(page, tmp_path, write_xspace(tmp_path / "t.xplane.pb", {"main": scopes}))
    expect(page.locator("#op-count")).to_have_text("4,300 of 4,300 ops")
    assert op_names(page)[0] == "op 4299"
    sort_ops(page, "Op")
    assert op_names(page) == [f"op {n}" for n in range(50)]
    page.locator("#ops .op").last.scroll_into_view_if_needed()
    expect(page.locator("#ops .op")).to_have_text([f"op {n}" for n in range(100)])
