"""Times one of XProf's tools on one trace, for the benchmarks. Linux only.

Prints the seconds, the bytes by which resident memory rose at its peak, and how many events the output accounts for.
"""

import argparse
import json
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from xprof.convert import raw_to_tool_data


def op_occurrences(output: str) -> int:
    table = json.loads(output)[0]
    columns = [column["id"] for column in table["cols"]]
    rows = [dict(zip(columns, (cell["v"] for cell in row["c"]), strict=True)) for row in table["rows"]]
    return sum(int(row["occurrences"]) for row in rows if row["operation"] != "IDLE")


def drawn_scopes(output: str) -> int:
    records = json.loads(output)["traceEvents"]
    return sum(record.get("ph") in ("X", "i") and "ThreadpoolListener::" not in record["name"] for record in records)


COUNTERS: dict[str, Callable[[str], int]] = {"framework_op_stats": op_occurrences, "trace_viewer": drawn_scopes}


def status_bytes(field: str) -> int:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return 1024 * int(status[field].removesuffix("kB"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=COUNTERS)
    parser.add_argument("trace", type=Path)
    arguments = parser.parse_args()
    # XProf keeps its caches beside the trace.
    with tempfile.TemporaryDirectory() as run:
        trace = shutil.copy(arguments.trace, run)
        before, start = status_bytes("VmRSS"), time.perf_counter()
        output, _ = raw_to_tool_data.xspace_to_tool_data([trace], arguments.tool, {})
        seconds, peak = time.perf_counter() - start, status_bytes("VmHWM")
    print(seconds, peak - before, COUNTERS[arguments.tool](output), sep="\n")


if __name__ == "__main__":
    main()
