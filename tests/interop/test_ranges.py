"""XProf's view of ranges that were recorded on a track."""

from collections import Counter
from pathlib import Path

from programs import cargo
from xprof_tools import op_stats, stored_events, viewer_records


def test_a_track_is_a_named_row_whose_ranges_nest_and_are_in_their_steps(tmp_path: Path) -> None:
    trace = tmp_path / "host.xplane.pb"
    cargo("run", "--quiet", "--example", "ranges", "--", trace)

    records = viewer_records(trace)
    [track] = [r for r in records if r.get("name") == "thread_name" and r["args"]["name"] == "gpu 0"]
    drawn = [r for r in records if r.get("ph") == "X" and (r["pid"], r["tid"]) == (track["pid"], track["tid"])]
    assert Counter(record["name"] for record in drawn) == {"device run": 3, "copy": 3, "kernel": 3}

    on_track = [event for event in stored_events(trace) if event.line == "gpu 0"]
    assert [int(event.stats["group_id"]) for event in on_track] == [0, 0, 0, 1, 1, 1, 2, 2, 2]

    rows = {row.name: row for row in op_stats(trace).host_op_metrics_db.metrics_db}
    run = rows["device run"]
    assert run.time_ps - run.self_time_ps == rows["copy"].time_ps + rows["kernel"].time_ps
