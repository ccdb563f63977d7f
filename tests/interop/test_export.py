"""Exports, read by Python's json and with Perfetto's own schema."""

from pathlib import Path

from programs import ROOT, traceme
from timelines import Timeline, read_chrome, read_perfetto
from xprof_tools import stored_events
from xspace_writer import Arguments, Scope, write_xspace

AWKWARD = 'a"b\\#k=v,#\n\x01\x1b</script>\u2028é🦀'


def export_both(directory: Path, *arguments: str | Path) -> tuple[Timeline, Timeline]:
    for name in ("out.json", "out.pftrace"):
        traceme("export", *arguments, "-o", directory / name)
    return read_chrome(directory / "out.json"), read_perfetto(directory / "out.pftrace")


def test_both_formats_show_all_of_the_example(tmp_path: Path, grouped_trace: Path, steps: int) -> None:
    chrome, perfetto = export_both(tmp_path, grouped_trace)
    assert perfetto.slices == chrome.slices
    assert perfetto.counters == chrome.counters
    assert [s.name for s in perfetto.slices if s.track == "Steps"] == [f"infer {step}" for step in range(steps)]
    assert sum(sample.name == "confidence" for sample in perfetto.counters) == steps

    stored = stored_events(grouped_trace)
    assert any(s.process.endswith("thread states") for s in perfetto.slices)
    drawn = [s.name for s in perfetto.slices if s.track != "Steps" and not s.process.endswith("thread states")]
    drawn += [sample.name for sample in perfetto.counters if sample.name != "resident memory (bytes)"]
    assert sorted(drawn) == sorted(event.name for event in stored)
    links = sum("_c" in event.stats and event.name != "ThreadpoolListener::StartRegion" for event in stored)
    assert len(perfetto.arrows) == len(chrome.arrows) == links > 0
    assert all(len(ends) == 2 for ends in perfetto.arrows + chrome.arrows)


def test_two_hosts_keep_their_own_names_and_say_what_is_left_out(tmp_path: Path) -> None:
    hosts = [ROOT / f"tests/traces/{host}.xplane.pb" for host in ("tf_host_a", "tf_host_b")]
    chrome, perfetto = export_both(tmp_path, *hosts, "--step", "3")
    assert perfetto.slices == chrome.slices
    assert perfetto.arrows == chrome.arrows
    steps = [(s.process, s.name) for s in perfetto.slices if s.track == "Steps"]
    assert steps == [("tf_host_a /host:CPU", "train 3"), ("tf_host_b /host:CPU", "train 3")]
    for timeline in (chrome, perfetto):
        assert sum("outside the chosen steps" in label for label in timeline.labels) == 2


def test_overlapping_spans_keep_their_times(tmp_path: Path) -> None:
    spans = [Scope("span", 0, 5, {"_a": 1}), Scope("span", 3, 7, {"_a": 1})]
    trace = write_xspace(tmp_path / "t.xplane.pb", {"span": spans})
    for timeline in export_both(tmp_path, trace):
        assert [(s.track, s.start, s.end) for s in timeline.slices] == [("span", 0, 5), ("span (2)", 3, 7)]


def test_awkward_values_come_back_from_every_format(tmp_path: Path) -> None:
    args: Arguments = {AWKWARD: AWKWARD, "long": 'x"' * 500_000, "empty": "", "nul": "a\0b"}
    args |= {"most": 2**64 - 1, "least": -(2**63), "tiny": 5e-324, "nan": float("nan"), "inf": float("inf")}
    saved = tmp_path / "saved.xplane.pb"
    trace = write_xspace(tmp_path / "t.xplane.pb", {AWKWARD: [Scope(AWKWARD, 1, 2, args)]})
    traceme("group", trace, "-o", saved)

    [stored] = stored_events(saved)
    assert (stored.name, stored.line) == (AWKWARD, AWKWARD)
    # XProf's reader gives values as text, with few digits and only up to a NUL.
    assert all(str(stored.stats[key]) == str(args[key]) for key in args.keys() - {"tiny", "nul"})

    chrome, perfetto = export_both(tmp_path, saved)
    [in_chrome] = chrome.slices
    [in_perfetto] = perfetto.slices
    assert (in_chrome.name, in_chrome.track) == (in_perfetto.name, in_perfetto.track) == (AWKWARD, AWKWARD)
    assert in_chrome.args == args | {"nan": "NaN", "inf": "Infinity"}
    assert repr(in_perfetto.args) == repr(args)
