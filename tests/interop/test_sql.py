"""SQL over a Parquet export gives the command's own figures. The queries are those in docs/reference/sql.md.

The engine is DuckDB. With TRACEME_TEST_SPARK=1, as `.ci/long spark` sets it, it is Spark, over a far larger fleet.
"""

import os
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from programs import ROOT, cargo, traceme, traceme_json
from sql_engines import DuckDB, Engine, Spark
from xspace_writer import Arguments, Scope, write_xspace

WITH_SPARK = "TRACEME_TEST_SPARK" in os.environ
HOSTS = 1000 if WITH_SPARK else 12
SLOW_HOST = 7
REQUESTS = 20
# On a whole minute.
START_UNIX_SECONDS = 1_800_000_000
MS = 1_000_000

PAGE = (ROOT / "docs/reference/sql.md").read_text()
OPS, STEPS, BY_MINUTE, BY_USER, UNLIKE_HOSTS = re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL)

OTHER_TRACES = [
    *sorted(ROOT.glob("tests/traces/*.xplane.pb")),
    *sorted(ROOT.parent.glob("shared/traces/public/*.xplane.pb")),
]


@pytest.fixture(scope="module")
def engine() -> Engine:
    return Spark() if WITH_SPARK else DuckDB()


def requests_of(host: int) -> list[Scope]:
    """One every 6 s. Ann's query takes 2 ms and Bob's 4 ms, or three times that on the slow host."""
    scopes = []
    for number in range(REQUESTS):
        user, rows = ("bob", 40) if number % 2 else ("ann", 20)
        start = number * 6000 * MS
        query_end = start + 20 * MS + rows * MS // 10 * (3 if host == SLOW_HOST else 1)
        arguments: Arguments = {"_r": 1, "step_num": number, "user": user}
        scopes.append(Scope("request", start, query_end + MS, arguments))
        scopes.append(Scope("parse", start + MS, start + 2 * MS))
        scopes.append(Scope("query", start + 20 * MS, query_end, {"rows": rows}))
    return scopes


@pytest.fixture(scope="module")
def fleet(tmp_path_factory: pytest.TempPathFactory) -> Path:
    traces = tmp_path_factory.mktemp("fleet")
    for host in range(HOSTS):
        path = traces / f"node{host}.xplane.pb"
        write_xspace(path, {"main": requests_of(host)}, start_unix_ns=START_UNIX_SECONDS * 1000 * MS)
    return traces


@pytest.fixture(scope="module")
def fleet_export(fleet: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    directory = tmp_path_factory.mktemp("events")
    traceme("export", fleet, "-o", directory)
    return directory


@pytest.fixture(scope="module")
def service(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A flight recorder's directory, with tasks and their polls."""
    directory = tmp_path_factory.mktemp("service")
    options = ["--requests=400", f"--directory={directory}"]
    cargo("run", "--quiet", "--features=tower,tracing", "--example=service", "--", *options)
    return directory


def assert_gives_ops(engine: Engine, traces: Path) -> None:
    # A device's op has a row for each of its modules.
    expected: dict[str, list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    table = traceme_json("ops", traces)
    for row in table:
        for position, key in enumerate(["count", "total_ns", "self_ns", "waiting_ns"]):
            expected[row["name"]][position] += row[key]
    row_counts = Counter(row["name"] for row in table)

    found = {name: figures for name, *figures in engine.query(OPS)}
    assert found
    assert found.keys() == expected.keys()
    for name, (calls, *times) in found.items():
        assert calls == expected[name][0], name
        # The command rounds each row's times to nanoseconds.
        assert [time or 0 for time in times] == pytest.approx(expected[name][1:], abs=row_counts[name]), name


def assert_gives_steps(engine: Engine, traces: Path, *options: str) -> None:
    table = traceme_json("steps", traces, "--all", *options)
    expected = sorted((host["host"], step["name"], host["duration_ns"]) for step in table for host in step["hosts"])
    found = sorted(engine.query(STEPS))
    assert [step[:2] for step in found] == [step[:2] for step in expected]
    assert [step[2] for step in found] == pytest.approx([step[2] for step in expected], abs=1)


def assert_ids_join(engine: Engine) -> None:
    assert engine.query("SELECT count(*) - count(DISTINCT id) FROM events") == [(0,)]
    for column in ["parent_id", "step_id"]:
        joined = f"events AS event LEFT JOIN events AS other ON event.{column} = other.id"
        assert engine.query(f"SELECT count(event.{column}) - count(other.id) FROM {joined}") == [(0,)]


def assert_export_agrees(engine: Engine, traces: Path, directory: Path) -> None:
    export = directory / "events.parquet"
    written = traceme_json("export", traces, "-o", export)
    engine.open(export)
    assert engine.query("SELECT count(*) FROM events") == [(written["events"],)]
    assert_gives_ops(engine, traces)
    assert_gives_steps(engine, traces)
    assert_ids_join(engine)


def test_an_executor_has_the_figures_of_ops_and_steps(engine: Engine, ungrouped_trace: Path, tmp_path: Path) -> None:
    assert_export_agrees(engine, ungrouped_trace, tmp_path)


def test_a_service_has_the_figures_of_ops_and_steps(engine: Engine, service: Path, tmp_path: Path) -> None:
    assert_export_agrees(engine, service, tmp_path)


@pytest.mark.parametrize("trace", OTHER_TRACES, ids=lambda trace: trace.name)
def test_another_tracers_file_has_the_figures_of_ops_and_steps(engine: Engine, trace: Path, tmp_path: Path) -> None:
    assert_export_agrees(engine, trace, tmp_path)


def test_a_fleet_has_a_file_for_each_host_and_the_figures_of_ops_and_steps(
    engine: Engine, fleet: Path, fleet_export: Path
) -> None:
    assert {file.name for file in fleet_export.iterdir()} == {f"node{host}.parquet" for host in range(HOSTS)}
    engine.open(fleet_export)
    assert_gives_ops(engine, fleet)
    assert_gives_steps(engine, fleet)
    assert_ids_join(engine)


def test_steps_are_counted_by_the_minute(engine: Engine, fleet_export: Path) -> None:
    engine.open(fleet_export)
    # The slow host's five requests of Bob's are the slowest hundredth only of a small fleet.
    p99_ms = 25 if HOSTS > 50 else 33
    expected = [(START_UNIX_SECONDS + seconds, "request", 10 * HOSTS, p99_ms) for seconds in (0, 60)]
    assert [(minute.timestamp(), *rest) for minute, *rest in engine.query(BY_MINUTE)] == expected


def test_an_ops_arguments_are_summed_by_an_argument_of_its_step(engine: Engine, fleet_export: Path) -> None:
    engine.open(fleet_export)
    # The slow host takes as long as three.
    expected = [("bob", 400 * HOSTS, 40 * (HOSTS + 2)), ("ann", 200 * HOSTS, 20 * (HOSTS + 2))]
    assert engine.query(BY_USER) == expected


def test_the_slow_host_is_found_with_its_op(engine: Engine, fleet_export: Path) -> None:
    engine.open(fleet_export)
    assert engine.query(UNLIKE_HOSTS) == [("query", f"node{SLOW_HOST}", 3)]


def test_the_page_lists_every_column_in_order(engine: Engine, fleet_export: Path) -> None:
    engine.open(fleet_export)
    first_cells = re.findall(r"^\| (`.*?) \|", PAGE, re.MULTILINE)
    documented = re.findall(r"`(\w+)`", " ".join(first_cells))
    assert [column[0] for column in engine.query("DESCRIBE events")] == documented
