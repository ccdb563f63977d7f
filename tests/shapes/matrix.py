"""Runs every command on traces that are large in every way, each at one and ten times a size."""

import argparse
import math
import os
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import measure
import shapes
from shapes import Shape

COMMANDS = {
    "summary": "summary IN",
    "ops": "ops IN --top 20",
    "tree": "ops IN --tree --top 20",
    "steps": "steps IN",
    "path": "critical-path IN",
    "step": "critical-path IN --step 0",
    "paths": "critical-path IN --json",
    "functions": "functions IN",
    "diff": "diff IN IN",
    "op-stats": "op-stats IN -o out.pb",
    "group": "group IN --regroup -o out",
    "json": "export IN -o out.json",
    "pftrace": "export IN -o out.pftrace",
    "parquet": "export IN -o out.parquet",
    "pprof": "export IN -o out.pprof",
    "report": "report IN -o out.html",
    "top": "top IN --once --last 1d",
}
# Starting valgrind takes longer than most runs, so only these are counted. Between them they reach most of the others' code.
COUNTED = ["summary", "tree", "step", "diff", "op-stats", "json", "report", "top"]

MOST_BYTES_PER_FILE_BYTE = 8
# An event of two bytes takes 32 in memory, so no such ratio holds for a dense file. None is over 8 MB.
MOST_DENSE_BYTES = 2 << 30
# Each thread has buffers of its own, so the figures would depend on the machine.
CORES = 2
# What a command takes however small its input: its code, threads' buffers and whole huge pages.
BASE_BYTES = 32 << 20
# A report's page takes this much more while it is made, once the trace is large enough to fill it.
PAGE_BYTES = 48 << 20
# Memory is the same at any size, so the small form spares CI most of the time.
SMALL_MEMORY_DIVISOR = 20
# A trace ten times the size no longer fits the caches. This much is allowed for that, on top of n log n.
CACHE_FACTOR = 1.5
# A shorter time counts as this long, as the kernel accounts for it in ticks.
LEAST_SECONDS = 0.05
# The kernel divides a short run's few ticks between the user and itself by chance, so several are averaged.
SMALLER_RUNS = 3


@dataclass(frozen=True)
class Trace:
    directory: Path
    size: int
    file_bytes: int


@dataclass
class Cell:
    """One command on one shape."""

    growth: float | None = None
    memory: float | None = None
    seconds: float | None = None
    instructions: float | None = None
    faults: list[str] = field(default_factory=list)

    def judge_growth(self, growth: float, larger_size: int, allowance: float = 1) -> None:
        self.growth = growth
        most = allowance * 10 * math.log(larger_size) / math.log(larger_size / 10)
        if growth > most:
            self.faults.append(f"ten times the size takes {growth:.1f} times the work, and n log n allows {most:.1f}")

    def judge_memory(self, shape: Shape, command: str, trace: Trace, peak_bytes: int) -> None:
        bytes_read = trace.file_bytes * COMMANDS[command].count("IN")
        fixed_bytes = BASE_BYTES + (PAGE_BYTES if command == "report" else 0)
        self.memory = max(peak_bytes - fixed_bytes, 0) / bytes_read
        is_over = peak_bytes > MOST_DENSE_BYTES if shape.is_dense else self.memory > MOST_BYTES_PER_FILE_BYTE
        if is_over:
            self.faults.append(f"it needs {self.memory:.1f} times its input, which is {bytes_read / 1e6:.0f} MB")


@contextmanager
def written(shape: Shape, size: int) -> Iterator[Trace]:
    with tempfile.TemporaryDirectory() as parent:
        directory = Path(parent, "trace")
        # In another process, since a child's peak memory counts what its parent held.
        with ProcessPoolExecutor(1) as writer:
            file_bytes = writer.submit(shapes.write, shape.name, size, directory).result()
        yield Trace(directory, size, file_bytes)


@contextmanager
def noting_failure(cell: Cell) -> Iterator[None]:
    try:
        yield
    except measure.CommandError as error:
        cell.faults.append(str(error))


def command_line(program: Path, command: str, trace: Trace) -> list[str]:
    return [str(program), *(str(trace.directory) if word == "IN" else word for word in COMMANDS[command].split())]


def small_row(program: Path, commands: list[str], name: str) -> dict[str, Cell]:
    shape = shapes.SHAPES[name]
    row = {command: Cell() for command in commands}
    with (
        written(shape, shape.counted_size // 10) as smaller,
        written(shape, shape.counted_size) as larger,
        written(shape, shape.size // SMALL_MEMORY_DIVISOR) as for_memory,
    ):
        for command, cell in row.items():
            with noting_failure(cell):
                usage = measure.usage_of(command_line(program, command, for_memory))
                cell.judge_memory(shape, command, for_memory, usage.peak_bytes)
                if command in COUNTED:
                    before = measure.instructions_of(command_line(program, command, smaller))
                    after = measure.instructions_of(command_line(program, command, larger))
                    cell.instructions = after / larger.size
                    cell.judge_growth(after / before, larger.size)
    return row


def large_row(program: Path, commands: list[str], divisor: int, name: str) -> dict[str, Cell]:
    shape = shapes.SHAPES[name]
    row = {command: Cell() for command in commands}
    size = shape.size // divisor
    with written(shape, size // 10) as smaller, written(shape, size) as larger:
        for command, cell in row.items():
            # Many dense files have no steps.
            if shape.is_dense and command == "step":
                continue
            with noting_failure(cell):
                before = [measure.usage_of(command_line(program, command, smaller)) for _ in range(SMALLER_RUNS)]
                seconds_before = statistics.mean(usage.user_seconds for usage in before)
                after = measure.usage_of(command_line(program, command, larger))
                cell.seconds = after.user_seconds
                cell.judge_growth(after.user_seconds / max(seconds_before, LEAST_SECONDS), size, CACHE_FACTOR)
                cell.judge_memory(shape, command, larger, after.peak_bytes)
    return row


def judge_beside_events(shape: Shape, row: dict[str, Cell], of_events: dict[str, Cell]) -> None:
    """Growth alone would pass a shape that is slow at every size."""
    for command, cell in row.items():
        usual = of_events[command].instructions
        if shape.most_times_events and cell.instructions and usual:
            ratio = cell.instructions / usual
            if ratio > shape.most_times_events:
                cell.faults.append(f"it takes {ratio:.1f} times the work of as many usual events")


def print_table(title: str, matrix: dict[str, dict[str, Cell]], figure_of: Callable[[Cell], float | None]) -> None:
    commands = next(iter(matrix.values()))
    print(f"\n| {title} | {' | '.join(commands)} |")
    print("|---|" + "--:|" * len(commands))
    for name, row in matrix.items():
        figures = [figure_of(cell) for cell in row.values()]
        cells = ["" if figure is None else f"{figure:.1f}" for figure in figures]
        print(f"| {name} | {' | '.join(cells)} |")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("form", choices=["small", "large"], help="small counts instructions; large takes CPU time")
    parser.add_argument("program", type=Path, help="the traceme command, such as target/release/traceme")
    parser.add_argument("--shapes", nargs="+", choices=shapes.SHAPES, help="by default, small has no dense ones")
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument("--divide", type=int, default=1, help="divides the large form's sizes")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    program = arguments.program.resolve()
    commands = arguments.commands
    is_small = arguments.form == "small"
    names = arguments.shapes or [name for name, shape in shapes.SHAPES.items() if not (is_small and shape.is_dense)]

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    if is_small:
        with ProcessPoolExecutor(CORES) as pool:
            matrix = dict(zip(names, pool.map(partial(small_row, program, commands), names), strict=True))
    else:
        matrix = {name: large_row(program, commands, arguments.divide, name) for name in names}
    if "events" in matrix:
        for name, row in matrix.items():
            judge_beside_events(shapes.SHAPES[name], row, matrix["events"])

    print_table("growth", matrix, lambda cell: cell.growth)
    print_table("memory ÷ input", matrix, lambda cell: cell.memory)
    if is_small:
        print_table("instructions for each", matrix, lambda cell: cell.instructions)
    else:
        print_table("CPU seconds", matrix, lambda cell: cell.seconds)
    status = 0
    for name, row in matrix.items():
        for command, cell in row.items():
            for fault in cell.faults:
                print(f"FAILED: `{COMMANDS[command]}` on {name}: {fault}")
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
