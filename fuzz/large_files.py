"""Runs every command on files that are built to be costly, under a memory cap and a time limit.

Usage: python3 fuzz/large_files.py target/release/traceme [SHAPE...]
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

# 2 GiB of address space, 20 seconds of CPU time, and no core file.
LIMITED = ["sh", "-c", 'ulimit -v 2097152 && ulimit -t 20 && ulimit -c 0 && exec "$@"', "sh"]
COUNT = 200_000
LONG = "x" * (1 << 20)
COMMANDS = [
    "summary IN",
    "ops IN",
    "steps IN",
    "group IN --regroup -o out.xplane.pb",
    "op-stats IN -o out.pb",
    "export IN -o out.json",
    "export IN -o out.pftrace",
    "critical-path IN",
    "critical-path IN --json",
    "diff IN IN",
    "report IN -o out.html",
]
KEYS = ["", "_r", "_pt", "_p", "_ct", "_c", "_a", "_wait", "graph_type", "group_id", "step_name", "hlo_op", "other"]
# A stat with this value refers to LONG, which is then stored once.
SHARED = -1
MARKERS = [f"ThreadpoolListener::{name}" for name in ("StartRegion", "StopRegion")]


def varint(value: int) -> bytes:
    out = bytearray()
    while value > 127:
        out.append(value & 127 | 128)
        value >>= 7
    return bytes(out) + bytes([value])


def number(field: int, value: int) -> bytes:
    return varint(field << 3) + varint(value)


def block(field: int, body: bytes) -> bytes:
    return varint(field << 3 | 2) + varint(len(body)) + body


def stats(**values: int) -> bytes:
    def value_of(value: int) -> bytes:
        return number(7, len(KEYS)) if value == SHARED else number(4, value)

    return b"".join(block(4, number(1, KEYS.index(key)) + value_of(value)) for key, value in values.items())


def event(name: int, start_ns: int, duration_ns: int, its_stats: bytes = b"") -> bytes:
    return block(4, number(1, name) + number(2, start_ns * 1000) + number(3, duration_ns * 1000) + its_stats)


def line(events: Iterable[bytes], name: str = "") -> bytes:
    return block(3, block(2, name.encode()) + b"".join(events))


def plane(lines: bytes, names: Iterable[str] = "ab", keys: Iterable[str] = (), name: str = "/host:CPU") -> bytes:
    def table(field: int, texts: Iterable[str]) -> bytes:
        entries = (number(1, index) + block(2, block(2, text.encode())) for index, text in enumerate(texts))
        return b"".join(block(field, entry) for entry in entries)

    return block(1, block(2, name.encode()) + lines + table(4, names) + table(5, keys))


# A file with a `group_id` key counts as grouped.
UNGROUPED = [key.replace("group_id", "unused") for key in KEYS]
ROOT = stats(_r=1)
ALL = range(COUNT)


def steps(its_stats: bytes = ROOT) -> Iterable[bytes]:
    return (event(0, index, 1, its_stats) for index in ALL)


def in_one_step(events: Iterable[bytes], names: Iterable[str] = "ab") -> bytes:
    return plane(line([event(0, 0, 4 * COUNT, ROOT), *events]), names, UNGROUPED)


def slow_steps_and_a_wide_median() -> bytes:
    third = COUNT // 6
    durations = [third - 1] * (2 * third) + [third] + [third + 1] * third + [2 * third] * third
    roots = [event(0, index * COUNT, duration, ROOT) for index, duration in enumerate(durations)]
    inside = [event(1 + index, 2 * third * COUNT + index, 1) for index in range(third)]
    return plane(line(roots + inside), map(str, range(third + 1)), UNGROUPED)


def steps_behind_a_queue() -> bytes:
    count = COUNT // 10
    roots = [line([event(0, 0, 10 * at + 10, ROOT), event(0, 0, 0, stats(_pt=15, _p=at))]) for at in range(count)]
    jobs = [event(1 + index % 256, 10 * index, 10, stats(_ct=15, _c=index)) for index in range(count)]
    return plane(b"".join(roots) + line(jobs), map(str, range(257)), UNGROUPED)


SHAPES: dict[str, Callable[[], bytes]] = {
    "empty-events": lambda: plane(line([block(4, b"")] * 5 * COUNT)),
    "empty-lines": lambda: plane(block(3, b"") * 5 * COUNT),
    "one-event-lines": lambda: plane(block(3, block(4, b"")) * 2 * COUNT),
    "empty-warnings": lambda: plane(b"") + block(3, b"") * 5 * COUNT,
    "empty-stats": lambda: plane(line([event(0, 0, 1, block(4, b"") * 50_000)] * 20)),
    "planes-times-types": lambda: (
        plane(line([event(0, 0, 0, stats(_ct=15, _c=1)), event(1, 1, 0)]), MARKERS, KEYS[:6]) * 9_999
        + plane(b"", [""] * 2 * COUNT)
    ),
    "names": lambda: in_one_step((event(index, index, 1) for index in ALL), map(str, ALL)),
    "types-of-one-name": lambda: in_one_step((event(index, 0, index) for index in ALL), ["a"] * COUNT),
    "deep-nesting": lambda: in_one_step(event(1, index, 2 * (COUNT - index)) for index in ALL),
    "overlaps": lambda: in_one_step(event(1, index, COUNT) for index in ALL),
    "link-chain": lambda: in_one_step(event(1, at, 1, stats(_ct=0, _c=at, _pt=0, _p=at + 1)) for at in ALL),
    "wide-producer": lambda: in_one_step(
        [event(1, 0, 1, stats(other=1) * 60_000 + stats(_pt=0, _p=1)), *steps(stats(_ct=0, _c=1))]
    ),
    "steps": lambda: plane(line(steps()), keys=UNGROUPED),
    "tiny-steps": lambda: plane(line(block(4, number(2, at)) for at in ALL), ["TraceContext"]),
    "kinds-of-step": lambda: plane(line(event(at, at, 1, ROOT) for at in ALL), map(str, ALL), UNGROUPED),
    "wide-median": slow_steps_and_a_wide_median,
    "long-queue": steps_behind_a_queue,
    "long-name": lambda: plane(line(steps()), [LONG], UNGROUPED),
    "long-thread-name": lambda: plane(line((event(0, 0, 1, stats(_a=1)) for _ in ALL), LONG), keys=UNGROUPED),
    "long-inherited-name": lambda: plane(
        line([event(1, 0, COUNT, stats(graph_type=SHARED)), *steps()]), keys=[*UNGROUPED, LONG]
    ),
    "long-gpu-op": lambda: plane(
        line(event(0, at, 1, stats(group_id=at, step_name=SHARED, hlo_op=SHARED)) for at in ALL),
        keys=[*KEYS, LONG],
        name="/device:GPU:0",
    ),
    "long-parent": lambda: in_one_step((event(1, 2 * at, 1) for at in ALL), [LONG, "b"]),
    "long-op-kept-whole": lambda: plane(
        line(event(0, at, 1, stats(group_id=at, hlo_op=SHARED)) for at in range(COUNT // 10)),
        keys=[*KEYS, LONG[:9000]],
        name="/device:GPU:0",
    ),
}


def write(shape: str, path: Path) -> int:
    return path.write_bytes(SHAPES[shape]())


def run(command: list[str], directory: str) -> tuple[int, int, float]:
    """The exit status, the peak resident bytes and the CPU seconds."""
    quiet = subprocess.DEVNULL
    child = subprocess.Popen(LIMITED + command, cwd=directory, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    return child.returncode, usage.ru_maxrss * 1024, usage.ru_utime + usage.ru_stime


def main() -> int:
    program, failures = str(Path(sys.argv[1]).resolve()), 0
    for shape in sys.argv[2:] or SHAPES:
        with tempfile.TemporaryDirectory() as directory:
            # Elsewhere, since a child's peak counts what its parent held.
            with ProcessPoolExecutor(1) as builder:
                size = builder.submit(write, shape, Path(directory, "IN")).result()
            results = {command: run([program, *command.split()], directory) for command in COMMANDS}
        memory, largest = max((peak, command) for command, (_, peak, _) in results.items())
        time, slowest = max((seconds, command) for command, (_, _, seconds) in results.items())
        print(f"{shape:20}{size / 1e6:5.1f} MB {memory // size:4}x ({largest}) {time:.1f} s ({slowest})", flush=True)
        for command, (status, _, _) in results.items():
            if status != 0:
                failures += 1
                print(f"    FAILED with {status}: {command}")
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main())
