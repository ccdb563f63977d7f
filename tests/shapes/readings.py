"""Thread states and samples of stacks, in the `Readings` message of src/trace/model/readings.proto."""

from wire import block, map_entry, number

READINGS_CHANGES = 1
READINGS_ORIGIN = 4
READINGS_STACKS = 5
CHANGE_THREAD = 1
CHANGE_START = 2
CHANGE_LENGTH = 3
CHANGE_CPU = 4
STACKS_SAMPLES = 1
STACKS_FRAMES = 2
STACKS_BINARIES = 3
STACKS_FUNCTIONS = 4
STACKS_SAMPLING = 5
SAMPLE_THREAD = 1
SAMPLE_AT = 2
SAMPLE_WEIGHT = 3
SAMPLE_FRAME = 5
FRAME_CALLER = 1
FRAME_BINARY = 2
FRAME_OFFSET = 3
FRAME_FUNCTION = 4
BINARY_PATH = 1
BINARY_IS_PROGRAM = 3

PERF_EVENTS = 4
PROGRAM = 1


def signed(field: int, value: int) -> bytes:
    """A sint64 that is not negative."""
    return number(field, 2 * value)


class Readings:
    def __init__(self) -> None:
        self.changes = bytearray()
        self.stacks = bytearray(number(STACKS_SAMPLING, PERF_EVENTS))
        program = block(BINARY_PATH, b"/srv/app") + number(BINARY_IS_PROGRAM, 1)
        self.stacks += map_entry(STACKS_BINARIES, PROGRAM, program)
        self.frame_count = 0

    def add_frame(self, function: str, caller: int = 0) -> int:
        """Returns the id of the frame, which is also its function's."""
        self.frame_count += 1
        frame_id = self.frame_count
        frame = number(FRAME_CALLER, caller) + number(FRAME_BINARY, PROGRAM)
        frame += number(FRAME_OFFSET, 256 * frame_id) + number(FRAME_FUNCTION, frame_id)
        self.stacks += map_entry(STACKS_FRAMES, frame_id, frame)
        self.stacks += map_entry(STACKS_FUNCTIONS, frame_id, function.encode())
        return frame_id

    def add_sample(self, thread: int, at_ns: int, weight_ns: int, frame: int) -> None:
        sample = number(SAMPLE_THREAD, thread) + signed(SAMPLE_AT, at_ns)
        sample += number(SAMPLE_WEIGHT, weight_ns) + number(SAMPLE_FRAME, frame)
        self.stacks += block(STACKS_SAMPLES, sample)

    def add_running(self, thread: int, start_ns: int, end_ns: int) -> None:
        change = number(CHANGE_THREAD, thread) + signed(CHANGE_START, start_ns)
        change += number(CHANGE_LENGTH, end_ns - start_ns) + number(CHANGE_CPU, end_ns - start_ns)
        self.changes += block(READINGS_CHANGES, change)

    def encode(self, origin_unix_ns: int) -> bytes:
        origin = number(READINGS_ORIGIN, origin_unix_ns)
        return bytes(self.changes) + origin + block(READINGS_STACKS, bytes(self.stacks))
