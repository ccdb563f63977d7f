"""Traces as a program would record them, each large in one way. A function takes how many there are of that thing."""

from collections.abc import Callable, Iterator

from builder import Arguments, Host, Line
from wire import POLL, POOL

US = 1000
MS = 1000 * US
# One step in so many is slow, by enough for a finding, so that the explanations have work to do.
SLOW_EVERY = 50
SLOW_BY = 10 * MS
OPS = ["parse", "look_up", "decode", "matmul", "softmax", "encode", "send"]


def delay_of(step: int) -> int:
    return SLOW_BY if step % SLOW_EVERY == 7 else 0


def usual_op(scope: int) -> str:
    return OPS[scope % len(OPS)]


def no_arguments(_scope: int) -> Arguments:
    return {}


def steps_in_a_row(
    scope_count: int,
    scopes_per_step: int,
    name_of: Callable[[int], str] = usual_op,
    arguments_of: Callable[[int], Arguments] = no_arguments,
) -> Host:
    host = Host()
    main = host.thread("main")
    now = 0
    for step, first in enumerate(range(0, scope_count, scopes_per_step)):
        host.step(main, "request", now, (2 * scopes_per_step + 1) * US + delay_of(step), arguments_of(first))
        now += US
        for scope in range(first, first + scopes_per_step):
            # Durations differ, as percentiles cost more then.
            duration = US + scope * 7919 % US + (delay_of(step) if scope == first else 0)
            host.scope(main, name_of(scope), now, duration, arguments_of(scope))
            now += 2 * US + (delay_of(step) if scope == first else 0)
        now += US
    return host


def events(count: int) -> Iterator[Host]:
    yield steps_in_a_row(count, len(OPS))


def names(count: int) -> Iterator[Host]:
    yield steps_in_a_row(count, 100, name_of=lambda scope: f"load shard {scope}")


def keys(count: int) -> Iterator[Host]:
    """Half of them are sums, which have columns of their own."""

    def arguments_of(scope: int) -> Arguments:
        return {f"option_{scope}": scope, "_sums": 1, f"rows_of_table_{scope}": scope}

    yield steps_in_a_row(count // 2, 10, arguments_of=arguments_of)


def kinds(count: int) -> Iterator[Host]:
    host = Host()
    main = host.thread("main")
    for step in range(count):
        host.step(main, f"GET /users/{step}/orders", 4 * US * step, 3 * US)
        host.scope(main, usual_op(step), 4 * US * step + US, US)
    yield host


def one_step(count: int) -> Iterator[Host]:
    yield steps_in_a_row(count, count)


def depth(count: int) -> Iterator[Host]:
    host = Host()
    main = host.thread("main")
    host.step(main, "request", 0, 2 * US * (count + 1))
    for level in range(1, count + 1):
        host.scope(main, usual_op(level), US * level, 2 * US * (count + 1 - level))
    yield host


def threads(count: int) -> Iterator[Host]:
    """Each step hands a job to a new thread, and waits for it."""
    host = Host()
    main = host.thread("main")
    now = 0
    for step in range(count):
        work = 10 * US + delay_of(step)
        host.step(main, "request", now, work + 7 * US)
        host.link(main, "ThreadpoolListener::Record", now + US, 0, {"_pt": POOL, "_p": step})
        host.scope(main, "join", now + 2 * US, work + 4 * US, {"_wait": 1})
        worker = host.thread("worker")
        host.link(worker, "ThreadpoolListener::Region", now + 3 * US, work + 2 * US, {"_ct": POOL, "_c": step})
        host.scope(worker, usual_op(step), now + 4 * US, work)
        now += work + 8 * US
    yield host


def request(host: Host, task: int, start_ns: int, end_ns: int, arguments: Arguments | None = None) -> None:
    """Begins a step whose root is a task. It overlaps the others, so it has a line of its own."""
    as_task: Arguments = {"_a": 1, "_pt": POLL, "_p": task}
    host.step(host.span_line(), "request", start_ns, end_ns - start_ns, as_task | (arguments or {}))


def poll(host: Host, worker: Line, task: int, start_ns: int, duration_ns: int) -> None:
    host.link(worker, "request", start_ns, duration_ns, {"_ct": POLL, "_c": task})


def open_spans(count: int) -> Iterator[Host]:
    """After a few requests, every one hangs."""
    host = Host()
    worker = host.thread("worker")
    trace_end = 10 * US * count + 1000 * MS
    for task in range(count):
        start = 10 * US * task
        if task < 20:
            request(host, task, start, start + 5 * US)
        else:
            request(host, task, start, trace_end, {"_unfinished": 1})
        poll(host, worker, task, start + US, 3 * US)
        host.scope(worker, "parse", start + 2 * US, US)
    yield host


def waiters(count: int) -> Iterator[Host]:
    """All requests queue for one async lock. Each then has its turn, and wakes the next."""
    host = Host()
    worker = host.thread("worker")
    turns = [4 * US * count]
    for task in range(count):
        turns.append(turns[-1] + 10 * US + delay_of(task))

    for task in range(count):
        request(host, task, 4 * US * task, turns[task + 1] - US)
        poll(host, worker, task, 4 * US * task + US, 2 * US)
    for task in range(count):
        host.resume_step(task)
        start, end = turns[task], turns[task + 1] - 2 * US
        poll(host, worker, task, start, end - start)
        host.scope(worker, "update", start + US, end - start - 3 * US)
        host.link(worker, "traceme::Wake", end - US, 0, {"_wakes": task + 1})
    yield host


def samples(count: int) -> Iterator[Host]:
    """A step has ten samples, or more if it is slow. One sample in ten is in a function that no earlier one was."""
    host = Host()
    main = host.thread("main")
    assert main.thread_id is not None
    frames = [host.main_frame]
    sample = 0
    while sample < count:
        length = 30 if delay_of(host.step_count) else 10
        host.step(main, "request", sample * MS, length * MS - US)
        host.scope(main, usual_op(0), sample * MS + US, length * MS - 3 * US)
        for _ in range(length):
            if sample % 10 == 0:
                caller = frames[len(frames) // 3]
                frames.append(host.readings.add_frame(f"app::model::Layer::function_{len(frames)}", caller))
            host.readings.add_sample(
                main.thread_id, sample * MS + MS // 2, MS, frames[-1 - sample * 7919 % len(frames)]
            )
            sample += 1
    yield host


def hosts(count: int) -> Iterator[Host]:
    """Each has the same ten steps."""
    host = steps_in_a_row(10 * len(OPS), len(OPS))
    for index in range(count):
        host.name = f"node{index}"
        yield host
