"""The rows of the matrix."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import dense
import recorded
from builder import Host

DENSE_SIZE = 200_000


@dataclass(frozen=True)
class Shape:
    name: str
    # The files of a trace of a given size.
    files: Callable[[int], Iterator[bytes]]
    # The greatest size in the large form.
    size: int
    # The greatest size at which instructions are counted.
    counted_size: int = 5_000
    is_dense: bool = False
    # The most instructions that it may take, as a multiple of those for as many usual events.
    most_times_events: float | None = None


def recorded_files(build: Callable[[int], Iterator[Host]]) -> Callable[[int], Iterator[bytes]]:
    return lambda count: (host.encode() for host in build(count))


def as_dense(build: Callable[[int], bytes]) -> Shape:
    return Shape(build.__name__, lambda count: iter([build(count)]), DENSE_SIZE, is_dense=True)


RECORDED = [
    Shape("events", recorded_files(recorded.events), 10_000_000),
    Shape("names", recorded_files(recorded.names), 1_000_000, most_times_events=10),
    Shape("keys", recorded_files(recorded.keys), 1_000_000),
    Shape("kinds", recorded_files(recorded.kinds), 300_000),
    Shape("one_step", recorded_files(recorded.one_step), 10_000_000, most_times_events=2),
    Shape("depth", recorded_files(recorded.depth), 1_000_000),
    Shape("threads", recorded_files(recorded.threads), 100_000),
    Shape("open_spans", recorded_files(recorded.open_spans), 300_000),
    Shape("waiters", recorded_files(recorded.waiters), 100_000),
    Shape("samples", recorded_files(recorded.samples), 3_000_000),
    Shape("hosts", recorded_files(recorded.hosts), 10_000, counted_size=100),
]
SHAPES = {shape.name: shape for shape in [*RECORDED, *map(as_dense, dense.ALL)]}


def write(name: str, size: int, directory: Path) -> int:
    """Fills the directory with a file for each host, and returns their bytes."""
    directory.mkdir(parents=True)
    total = 0
    for index, content in enumerate(SHAPES[name].files(size)):
        total += (directory / f"node{index}.xplane.pb").write_bytes(content)
    return total
