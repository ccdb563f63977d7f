"""Small XSpace files, written without our own code. XProf's package has no class for one, so fields go by number."""

import struct
from dataclasses import dataclass, field
from pathlib import Path

Arguments = dict[str, float | str]

# Protobuf's wire types.
VARINT = 0
FIXED_64 = 1
LENGTH_DELIMITED = 2


class Int64(int):
    """Stored as an int64 even if it is not negative."""


@dataclass
class Scope:
    name: str
    start_ns: int
    end_ns: int
    args: Arguments = field(default_factory=dict)
    # The stats of the event's metadata, which all scopes of this name share.
    site: Arguments = field(default_factory=dict)


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def encode_field(number: int, value: float | str | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3 | VARINT) + varint(value % 2**64)
    if isinstance(value, float):
        return varint(number << 3 | FIXED_64) + struct.pack("<d", value)
    body = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | LENGTH_DELIMITED) + varint(len(body)) + body


class Metadata:
    """A plane's table of event names, or of stat names."""

    def __init__(self) -> None:
        self.ids: dict[str, int] = {}
        self.encoded_stats: dict[str, bytes] = {}

    def id_of(self, name: str) -> int:
        return self.ids.setdefault(name, len(self.ids) + 1)

    def encode(self, number: int) -> bytes:
        encoded = b""
        for name, name_id in self.ids.items():
            metadata = encode_field(1, name_id) + encode_field(2, name) + self.encoded_stats.get(name, b"")
            map_entry = encode_field(1, name_id) + encode_field(2, metadata)
            encoded += encode_field(number, map_entry)
        return encoded


def encode_stat_value(value: float | str) -> bytes:
    if isinstance(value, str):
        return encode_field(5, value)  # str_value
    if isinstance(value, float):
        return encode_field(2, value)  # double_value
    if value < 0 or isinstance(value, Int64):
        return encode_field(4, value)  # int64_value
    return encode_field(3, value)  # uint64_value


def encode_stats(number: int, stats: Arguments, keys: Metadata) -> bytes:
    encoded = b""
    for key, value in stats.items():
        stat = encode_field(1, keys.id_of(key)) + encode_stat_value(value)
        encoded += encode_field(number, stat)
    return encoded


def encode_event(scope: Scope, names: Metadata, keys: Metadata) -> bytes:
    event = encode_field(1, names.id_of(scope.name))  # metadata_id
    event += encode_field(2, 1000 * scope.start_ns)  # offset_ps
    event += encode_field(3, 1000 * (scope.end_ns - scope.start_ns))  # duration_ps
    event += encode_stats(4, scope.args, keys)  # stats
    return event


def encode_plane(plane_id: int, name: str, threads: dict[str, list[Scope]], stats: Arguments | None = None) -> bytes:
    names = Metadata()
    keys = Metadata()
    plane = encode_field(1, plane_id) + encode_field(2, name)  # id, name
    for line_id, (thread, scopes) in enumerate(threads.items(), 1):
        line = encode_field(1, line_id) + encode_field(2, thread)
        for scope in scopes:
            line += encode_field(4, encode_event(scope, names, keys))  # events
            names.encoded_stats[scope.name] = encode_stats(5, scope.site, keys)  # stats
        plane += encode_field(3, line)  # lines
    plane += encode_stats(6, stats or {}, keys)  # stats
    plane += names.encode(4)  # event_metadata
    plane += keys.encode(5)  # stat_metadata
    return encode_field(1, plane)  # planes


def encode_environment(start_unix_ns: int) -> bytes:
    keys = Metadata()
    plane = encode_field(2, "Task Environment")  # name
    plane += encode_stats(6, {"profile_start_time": start_unix_ns}, keys)  # stats
    plane += keys.encode(5)  # stat_metadata
    return encode_field(1, plane)  # planes


def write_xspace(
    path: Path,
    threads: dict[str, list[Scope]],
    gpu_streams: dict[str, list[Scope]] | None = None,
    start_unix_ns: int | None = None,
) -> Path:
    """One host's plane, with a line for each thread, and perhaps a GPU's."""
    space = encode_plane(0, "/host:CPU", threads)
    if gpu_streams:
        space += encode_plane(1, "/device:GPU:0", gpu_streams)
    if start_unix_ns:
        space += encode_environment(start_unix_ns)
    path.write_bytes(space)
    return path
