"""The examples that hang and crash, as whole programs."""

import json
import re
import signal
import subprocess
from pathlib import Path

from programs import cargo, traceme_json


def build_example(name: str, *rustc_flags: str) -> str:
    output = cargo("rustc", "--quiet", "--example", name, "--message-format=json", "--", *rustc_flags)
    messages = [json.loads(line) for line in output.splitlines()]
    [program] = [message["executable"] for message in messages if message.get("executable")]
    return str(program)


def test_the_hang_example_names_both_jobs_and_exits() -> None:
    report = subprocess.run([build_example("hang")], check=True, capture_output=True, text=True, timeout=60).stdout
    jobs = re.findall(r"transfer \[\w+\] from bank-\d: from=(\w+) to=(\w+)", report)
    assert sorted(jobs) == [("checking", "savings"), ("savings", "checking")]
    assert "1 job still queued" in report
    assert sorted(re.findall(r"lock account=(\w+)", report)) == ["checking", "savings"]


def test_a_build_that_aborts_on_panic_saves_finished_and_open_scopes(tmp_path: Path) -> None:
    program = build_example("crash", "-C", "panic=abort")
    crash = subprocess.run(
        [program, str(tmp_path)], cwd=tmp_path, check=False, capture_output=True, text=True, timeout=60
    )
    assert crash.returncode == -signal.SIGABRT
    [dump] = tmp_path.glob("plugins/profile/*_panic_dump/*.xplane.pb")
    assert str(dump) in crash.stderr
    assert "index out of bounds" in crash.stderr
    rows = traceme_json("ops", dump)
    counts = {row["name"]: (row["count"], row["unfinished"]) for row in rows}
    assert counts == {"request": (4, 1), "query": (4, 1), "look up": (4, 1)}
