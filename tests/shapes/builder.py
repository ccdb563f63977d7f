"""One host's trace, with what traceme itself saves of each event: its call site, its op and its step."""

from dataclasses import dataclass, field

import wire
from readings import Readings
from wire import block, map_entry, number

ORIGIN_UNIX_NS = 1_800_000_000_000_000_000
FIRST_THREAD_ID = 1000
# A thread's state and stack are read once in so many of its scopes, so that every shape has some of both.
SCOPES_PER_READING = 100

Arguments = dict[str, int | str]


@dataclass
class Line:
    name: str
    # The system's id, which a line of spans does not have.
    thread_id: int | None
    events: bytearray = field(default_factory=bytearray)
    scope_count: int = 0
    read_until_ns: int = 0


class Host:
    """Add each line's events in the order of their starts. They are in the step that was begun or resumed last."""

    def __init__(self, name: str = "host") -> None:
        self.name = name
        self.lines: list[Line] = []
        self.name_ids: dict[str, int] = {}
        self.key_ids: dict[str, int] = {}
        self.readings = Readings()
        self.main_frame = self.readings.add_frame("app::main")
        self.step_count = 0
        self.step_stat = b""

    def thread(self, name: str) -> Line:
        self.lines.append(Line(name, FIRST_THREAD_ID + len(self.lines)))
        return self.lines[-1]

    def span_line(self) -> Line:
        self.lines.append(Line(f"spans {len(self.lines)}", None))
        return self.lines[-1]

    def step(self, line: Line, kind: str, start_ns: int, duration_ns: int, arguments: Arguments | None = None) -> None:
        """Adds the root of a new step."""
        step = self.step_count
        self.step_count += 1
        self.resume_step(step)
        root: Arguments = {"_r": 1, "step_num": step, "step_name": f"{kind} {step}"}
        self.scope(line, kind, start_ns, duration_ns, root | (arguments or {}))

    def resume_step(self, step: int) -> None:
        self.step_stat = self.stats(wire.EVENT_STATS, {"group_id": step})

    def scope(self, line: Line, name: str, start_ns: int, duration_ns: int, arguments: Arguments | None = None) -> None:
        op = number(wire.ID, self.key_id("tf_op")) + number(wire.STAT_REFERENCE, self.key_id(name))
        stats = self.stats(wire.EVENT_STATS, arguments or {}) + block(wire.EVENT_STATS, op)
        line.events += wire.encode_event(self.name_id(name), start_ns, duration_ns, stats + self.step_stat)

        is_due = line.scope_count % SCOPES_PER_READING == 0
        line.scope_count += 1
        if is_due and line.thread_id is not None:
            self.readings.add_sample(line.thread_id, start_ns + 1, 1000, self.main_frame)
            self.readings.add_running(line.thread_id, line.read_until_ns, start_ns + 1)
            line.read_until_ns = start_ns + 1

    def link(self, line: Line, name: str, start_ns: int, duration_ns: int, arguments: Arguments) -> None:
        """Adds an event that is no op: a poll, a job or a marker."""
        stats = self.stats(wire.EVENT_STATS, arguments) + self.step_stat
        line.events += wire.encode_event(self.name_id(name), start_ns, duration_ns, stats)

    def name_id(self, name: str) -> int:
        return self.name_ids.setdefault(name, len(self.name_ids) + 1)

    def key_id(self, key: str) -> int:
        return self.key_ids.setdefault(key, len(self.key_ids) + 1)

    def stats(self, stats_field: int, arguments: Arguments) -> bytes:
        encoded = b""
        for key, value in arguments.items():
            stat = number(wire.ID, self.key_id(key))
            if isinstance(value, str):
                stat += block(wire.STAT_TEXT, value.encode())
            else:
                stat += number(wire.STAT_INT64, value)
            encoded += block(stats_field, stat)
        return encoded

    def encode(self) -> bytes:
        planes = block(wire.SPACE_PLANES, self.encode_host_plane()) + block(wire.SPACE_PLANES, environment_plane())
        return planes + block(wire.SPACE_HOSTNAMES, self.name.encode())

    def encode_host_plane(self) -> bytes:
        plane = bytearray(block(wire.NAME, b"/host:CPU"))
        thread_ids = []
        for line_id, line in enumerate(self.lines, 1):
            header = number(wire.ID, line_id) + block(wire.NAME, line.name.encode())
            plane += block(wire.PLANE_LINES, header + line.events)
            if line.thread_id is not None:
                thread_ids.append(f"{line_id}={line.thread_id}")

        plane += self.stats(wire.PLANE_STATS, {"_task_wakers": 1, "_thread_ids": ",".join(thread_ids)})
        readings = block(wire.STAT_BYTES, self.readings.encode(ORIGIN_UNIX_NS))
        plane += block(wire.PLANE_STATS, number(wire.ID, self.key_id("_thread_states")) + readings)

        site = self.stats(wire.EVENT_METADATA_STATS, {"_level": 1, "_module": "app", "source": "src/main.rs:10"})
        for name, name_id in self.name_ids.items():
            plane += map_entry(wire.PLANE_EVENT_METADATA, name_id, named(name_id, name) + site)
        for key, key_id in self.key_ids.items():
            plane += map_entry(wire.PLANE_STAT_METADATA, key_id, named(key_id, key))
        return bytes(plane)


def named(metadata_id: int, name: str) -> bytes:
    return number(wire.ID, metadata_id) + block(wire.NAME, name.encode())


def environment_plane() -> bytes:
    key = map_entry(wire.PLANE_STAT_METADATA, 1, named(1, "profile_start_time"))
    start = block(wire.PLANE_STATS, number(wire.ID, 1) + number(wire.STAT_INT64, ORIGIN_UNIX_NS))
    return block(wire.NAME, b"Task Environment") + key + start
