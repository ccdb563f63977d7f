"""Exports, read by Python's json and with Perfetto's own schema."""

import json
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest
from conftest import ROOT
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TracePacket, TrackEvent
from xprof_tools import stored_events
from xspace_writer import write_xspace

AWKWARD = 'a"b\\#k=v,#\n\x01\x1b</script>\u2028é🦀'


@dataclass
class Slice:
    process: str
    track: str
    name: str
    start: int
    end: int
    args: dict[str, Any]


@dataclass
class Timeline:
    """What a viewer would draw, in nanoseconds."""

    slices: list[Slice] = field(default_factory=list)
    counters: list[tuple[str, int, float]] = field(default_factory=list)
    arrows: list[list[tuple[str, int]]] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)


def traceme(*arguments: str | Path) -> None:
    command = ["cargo", "run", "--quiet", "--features", "cli", "--", *map(str, arguments)]
    subprocess.run(command, cwd=ROOT, check=True, timeout=900)


def read_chrome(path: Path) -> Timeline:
    records = json.loads(path.read_text(encoding="utf-8"), parse_constant=pytest.fail)["traceEvents"]
    processes = {r["pid"]: r["args"]["name"] for r in records if r["name"] == "process_name"}
    threads = {r["tid"]: r["args"]["name"] for r in records if r["name"] == "thread_name"}
    timeline = Timeline(labels=[r["args"]["labels"] for r in records if r["name"] == "process_labels"])
    arrows = defaultdict(list)
    for r in records:
        start, duration = (round(1000 * r.get(key, 0)) for key in ("ts", "dur"))
        if r["ph"] in "Xi":
            place = processes[r["pid"]], threads[r["tid"]]
            timeline.slices.append(Slice(*place, r["name"], start, start + duration, r["args"]))
        elif r["ph"] == "C":
            timeline.counters.append((r["name"], start, r["args"]["value"]))
        elif r["ph"] in "sf":
            arrows[r["id"]].append((threads[r["tid"]], start))
    timeline.arrows = sorted(sorted(ends) for ends in arrows.values())
    return timeline


def read_perfetto(path: Path) -> Timeline:
    trace = Trace.FromString(path.read_bytes())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size, "every field must be in the schema"

    timeline, arrows = Timeline(), defaultdict(list)
    tracks: dict[int, Any] = {}
    processes: dict[int, str] = {}
    names: dict[int, dict[tuple[str, int], str]] = {}
    open_slices: dict[int, list[Slice]] = defaultdict(list)
    latest: dict[int, int] = defaultdict(int)
    for packet in trace.packet:
        if packet.sequence_flags & TracePacket.SEQ_INCREMENTAL_STATE_CLEARED:
            names[packet.trusted_packet_sequence_id] = {}
        known = names[packet.trusted_packet_sequence_id]
        known.update({("event", name.iid): name.name for name in packet.interned_data.event_names})
        known.update({("arg", name.iid): name.name for name in packet.interned_data.debug_annotation_names})
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            assert tracks.setdefault(track.uuid, track) is track, "each track has its own id"
            if track.HasField("process"):
                assert track.process.pid not in processes
                processes[track.process.pid] = track.process.process_name
                timeline.labels += track.process.process_labels
        if not packet.HasField("track_event"):
            continue
        event, time = packet.track_event, packet.timestamp
        track = tracks[event.track_uuid]
        assert time >= latest[track.uuid], "Perfetto sorts by time, which must not change the nesting"
        latest[track.uuid] = time
        if event.type == TrackEvent.TYPE_COUNTER:
            assert track.HasField("counter")
            timeline.counters.append((track.name, time, getattr(event, event.WhichOneof("counter_value_field"))))
        elif event.type == TrackEvent.TYPE_SLICE_END:
            open_slices[track.uuid].pop().end = time
        else:
            process = processes[track.thread.pid or tracks[track.parent_uuid].process.pid]
            args = {known["arg", a.name_iid]: getattr(a, a.WhichOneof("value")) for a in event.debug_annotations}
            new = Slice(
                process, track.thread.thread_name or track.name, known["event", event.name_iid], time, time, args
            )
            timeline.slices.append(new)
            if event.type == TrackEvent.TYPE_SLICE_BEGIN:
                open_slices[track.uuid].append(new)
            for arrow in [*event.flow_ids, *event.terminating_flow_ids]:
                arrows[arrow].append((new.track, time))
    assert not any(open_slices.values())
    timeline.arrows = sorted(sorted(ends) for ends in arrows.values())
    return timeline


def export_both(directory: Path, *arguments: str | Path) -> tuple[Timeline, Timeline]:
    for name in ("out.json", "out.pftrace"):
        traceme("export", *arguments, "-o", directory / name)
    return read_chrome(directory / "out.json"), read_perfetto(directory / "out.pftrace")


def test_both_formats_show_all_of_the_example(tmp_path: Path, grouped_trace: Path, steps: int) -> None:
    chrome, perfetto = export_both(tmp_path, grouped_trace)
    assert (perfetto.slices, perfetto.counters) == (chrome.slices, chrome.counters)
    assert [s.name for s in perfetto.slices if s.track == "Steps"] == [f"infer {step}" for step in range(steps)]
    assert sum(name == "confidence" for name, _, _ in perfetto.counters) == steps

    stored = stored_events(grouped_trace)
    drawn = [s.name for s in perfetto.slices if s.track != "Steps"] + [name for name, _, _ in perfetto.counters]
    assert sorted(drawn) == sorted(event.name for event in stored)
    links = sum("_c" in event.stats and event.name != "ThreadpoolListener::StartRegion" for event in stored)
    assert len(perfetto.arrows) == len(chrome.arrows) == links > 0
    assert all(len(ends) == 2 for ends in perfetto.arrows + chrome.arrows)


def test_two_hosts_keep_their_own_names_and_say_what_is_left_out(tmp_path: Path) -> None:
    hosts = [ROOT / f"tests/traces/{host}.xplane.pb" for host in ("tf_host_a", "tf_host_b")]
    chrome, perfetto = export_both(tmp_path, *hosts, "--step", "3")
    assert (perfetto.slices, perfetto.arrows) == (chrome.slices, chrome.arrows)
    steps = [(s.process, s.name) for s in perfetto.slices if s.track == "Steps"]
    assert steps == [("tf_host_a /host:CPU", "train 3"), ("tf_host_b /host:CPU", "train 3")]
    for timeline in (chrome, perfetto):
        assert sum("outside the chosen steps" in label for label in timeline.labels) == 2


def test_n5_overlapping_spans_keep_their_times(tmp_path: Path) -> None:
    trace = write_xspace(tmp_path / "t.xplane.pb", "span", [(0, 5), (3, 7)], {"_a": 1})
    for timeline in export_both(tmp_path, trace):
        assert [(s.track, s.start, s.end) for s in timeline.slices] == [("span", 0, 5), ("span (2)", 3, 7)]


def test_f3_awkward_values_come_back_from_every_format(tmp_path: Path) -> None:
    args: dict[str, float | str] = {AWKWARD: AWKWARD, "long": 'x"' * 500_000, "empty": "", "nul": "a\0b"}
    args |= {"most": 2**64 - 1, "least": -(2**63), "tiny": 5e-324, "nan": float("nan"), "inf": float("inf")}
    saved = tmp_path / "saved.xplane.pb"
    traceme("group", write_xspace(tmp_path / "t.xplane.pb", AWKWARD, [(1, 2)], args), "-o", saved)

    [stored] = stored_events(saved)
    assert (stored.name, stored.line) == (AWKWARD, AWKWARD)
    # XProf's reader gives values as text, with few digits and only up to a NUL.
    assert all(str(stored.stats[key]) == str(args[key]) for key in args.keys() - {"tiny", "nul"})

    [in_chrome], [in_perfetto] = (timeline.slices for timeline in export_both(tmp_path, saved))
    assert (in_chrome.name, in_chrome.track) == (in_perfetto.name, in_perfetto.track) == (AWKWARD, AWKWARD)
    assert in_chrome.args == args | {"nan": "NaN", "inf": "Infinity"}
    assert repr(in_perfetto.args) == repr(args)
