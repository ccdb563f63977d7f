"""Protobuf's encoding, and the field numbers of xplane.proto."""

SPACE_PLANES = 1
SPACE_WARNINGS = 3
SPACE_HOSTNAMES = 4
PLANE_LINES = 3
PLANE_EVENT_METADATA = 4
PLANE_STAT_METADATA = 5
PLANE_STATS = 6
LINE_EVENTS = 4
EVENT_OFFSET_PS = 2
EVENT_DURATION_PS = 3
EVENT_STATS = 4
EVENT_METADATA_STATS = 5
STAT_INT64 = 4
STAT_TEXT = 5
STAT_BYTES = 6
STAT_REFERENCE = 7
# These two have the same numbers in every message.
ID = 1
NAME = 2
MAP_KEY = 1
MAP_VALUE = 2

# Values of `_pt` and `_ct`.
POOL = 15
POLL = 100


def varint(value: int) -> bytes:
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)
    return bytes(out)


def number(field: int, value: int) -> bytes:
    return varint(field << 3) + varint(value)


def block(field: int, body: bytes) -> bytes:
    return varint(field << 3 | 2) + varint(len(body)) + body


def map_entry(field: int, key: int, value: bytes) -> bytes:
    return block(field, number(MAP_KEY, key) + block(MAP_VALUE, value))


def encode_event(name: int, start_ns: int, duration_ns: int, stats: bytes = b"") -> bytes:
    """`name` is the id of its metadata."""
    times = number(EVENT_OFFSET_PS, start_ns * 1000) + number(EVENT_DURATION_PS, duration_ns * 1000)
    return block(LINE_EVENTS, number(ID, name) + times + stats)
