"""Files that no tracer would write. Each field takes the fewest bytes, so that a small file asks for much."""

from collections.abc import Callable, Iterable

import wire
from wire import POOL, block, map_entry, number
from wire import encode_event as event

KEYS = ["", "_r", "_pt", "_p", "_ct", "_c", "_a", "_wait", "graph_type", "group_id", "step_name", "hlo_op", "other"]
# A file with a `group_id` key counts as grouped.
UNGROUPED = [key.replace("group_id", "unused") for key in KEYS]
# A stat with this value refers to the text that follows the keys in its plane, which is then stored once.
SHARED = -1


def stats(**values: int) -> bytes:
    out = b""
    for key, value in values.items():
        encoded = number(wire.STAT_REFERENCE, len(KEYS)) if value == SHARED else number(wire.STAT_INT64, value)
        out += block(wire.EVENT_STATS, number(wire.ID, KEYS.index(key)) + encoded)
    return out


def line(events: Iterable[bytes], name: str = "") -> bytes:
    return block(wire.PLANE_LINES, block(wire.NAME, name.encode()) + b"".join(events))


def metadata(field: int, texts: Iterable[str]) -> bytes:
    entries = []
    for index, text in enumerate(texts):
        entries.append(map_entry(field, index, block(wire.NAME, text.encode())))
    return b"".join(entries)


def plane(lines: bytes, names: Iterable[str] = ("a", "b"), keys: Iterable[str] = (), name: str = "/host:CPU") -> bytes:
    tables = metadata(wire.PLANE_EVENT_METADATA, names) + metadata(wire.PLANE_STAT_METADATA, keys)
    return block(wire.SPACE_PLANES, block(wire.NAME, name.encode()) + lines + tables)


ROOT = stats(_r=1)
EMPTY_EVENT = block(wire.LINE_EVENTS, b"")


def numbered_names(count: int) -> list[str]:
    return [str(index) for index in range(count)]


def long_text(count: int) -> str:
    return "x" * 5 * count


def in_a_row(count: int, its_stats: bytes) -> list[bytes]:
    return [event(0, at, 1, its_stats) for at in range(count)]


def in_one_step(events: list[bytes], names: Iterable[str] = ("a", "b")) -> bytes:
    return plane(line([event(0, 0, 4 * len(events), ROOT), *events]), names, UNGROUPED)


def empty_events(count: int) -> bytes:
    return plane(line([EMPTY_EVENT] * 5 * count))


def empty_lines(count: int) -> bytes:
    return plane(block(wire.PLANE_LINES, b"") * 5 * count)


def one_event_lines(count: int) -> bytes:
    return plane(block(wire.PLANE_LINES, EMPTY_EVENT) * 2 * count)


def empty_warnings(count: int) -> bytes:
    return plane(b"") + block(wire.SPACE_WARNINGS, b"") * 5 * count


def empty_stats(count: int) -> bytes:
    return plane(line([event(0, 0, 1, block(wire.EVENT_STATS, b"") * (count // 4))] * 20))


def planes_times_types(count: int) -> bytes:
    markers = ["ThreadpoolListener::StartRegion", "ThreadpoolListener::StopRegion"]
    region = line([event(0, 0, 0, stats(_ct=POOL, _c=1)), event(1, 1, 0)])
    link_keys = KEYS[: KEYS.index("_c") + 1]
    return plane(region, markers, link_keys) * (count // 20 - 1) + plane(b"", [""] * 2 * count)


def short_names(count: int) -> bytes:
    return in_one_step([event(index, index, 1) for index in range(count)], numbered_names(count))


def types_of_one_name(count: int) -> bytes:
    return in_one_step([event(index, 0, index) for index in range(count)], ["a"] * count)


def deep_nesting(count: int) -> bytes:
    return in_one_step([event(1, index, 2 * (count - index)) for index in range(count)])


def overlaps(count: int) -> bytes:
    return in_one_step([event(1, index, count) for index in range(count)])


def link_chain(count: int) -> bytes:
    return in_one_step([event(1, at, 1, stats(_ct=0, _c=at, _pt=0, _p=at + 1)) for at in range(count)])


def wide_producer(count: int) -> bytes:
    producer = event(1, 0, 1, stats(other=1) * (3 * count // 10) + stats(_pt=0, _p=1))
    return in_one_step([producer, *in_a_row(count, stats(_ct=0, _c=1))])


def bare_steps(count: int) -> bytes:
    return plane(line(in_a_row(count, ROOT)), keys=UNGROUPED)


def tiny_steps(count: int) -> bytes:
    steps = [block(wire.LINE_EVENTS, number(wire.EVENT_OFFSET_PS, at)) for at in range(count)]
    return plane(line(steps), ["TraceContext"])


def short_kinds(count: int) -> bytes:
    return plane(line(event(at, at, 1, ROOT) for at in range(count)), numbered_names(count), UNGROUPED)


def wide_median(count: int) -> bytes:
    """Every slow step is compared with the median step, which holds many different ops."""
    ops = count // 6
    shorter = [ops - 1] * (2 * ops)
    longer = [ops + 1] * ops
    slow = [2 * ops] * ops
    durations = [*shorter, ops, *longer, *slow]
    roots = [event(0, index * count, duration, ROOT) for index, duration in enumerate(durations)]
    median_start = len(shorter) * count
    inside = [event(1 + index, median_start + index, 1) for index in range(ops)]
    return plane(line(roots + inside), numbered_names(ops + 1), UNGROUPED)


def long_queue(count: int) -> bytes:
    """Each step has a thread of its own, and one worker runs all of their jobs."""
    job_names = 256
    lines = []
    jobs = []
    for index in range(count // 10):
        root = event(0, 0, 10 * index + 10, ROOT)
        submit = event(0, 0, 0, stats(_pt=POOL, _p=index))
        lines.append(line([root, submit]))
        jobs.append(event(1 + index % job_names, 10 * index, 10, stats(_ct=POOL, _c=index)))
    lines.append(line(jobs))
    return plane(b"".join(lines), numbered_names(job_names + 1), UNGROUPED)


def long_name(count: int) -> bytes:
    return plane(line(in_a_row(count, ROOT)), [long_text(count)], UNGROUPED)


def long_thread_name(count: int) -> bytes:
    return plane(line([event(0, 0, 1, stats(_a=1))] * count, long_text(count)), keys=UNGROUPED)


def long_inherited_name(count: int) -> bytes:
    parent = event(1, 0, count, stats(graph_type=SHARED))
    return plane(line([parent, *in_a_row(count, ROOT)]), keys=[*UNGROUPED, long_text(count)])


def long_gpu_op(count: int) -> bytes:
    ops = [event(0, at, 1, stats(group_id=at, step_name=SHARED, hlo_op=SHARED)) for at in range(count)]
    return plane(line(ops), keys=[*KEYS, long_text(count)], name="/device:GPU:0")


def long_parent(count: int) -> bytes:
    return in_one_step([event(1, 2 * at, 1) for at in range(count)], [long_text(count), "b"])


def long_op_kept_whole(count: int) -> bytes:
    """At 200,000, it is just under the limit at which repeated texts are shortened."""
    ops = [event(0, at, 1, stats(group_id=at, hlo_op=SHARED)) for at in range(count // 10)]
    return plane(line(ops), keys=[*KEYS, "x" * 9000], name="/device:GPU:0")


ALL: list[Callable[[int], bytes]] = [
    empty_events,
    empty_lines,
    one_event_lines,
    empty_warnings,
    empty_stats,
    planes_times_types,
    short_names,
    types_of_one_name,
    deep_nesting,
    overlaps,
    link_chain,
    wide_producer,
    bare_steps,
    tiny_steps,
    short_kinds,
    wide_median,
    long_queue,
    long_name,
    long_thread_name,
    long_inherited_name,
    long_gpu_op,
    long_parent,
    long_op_kept_whole,
]
