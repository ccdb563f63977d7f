"""Small XSpace files, written without our own code."""

import struct
from pathlib import Path


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def message(*fields: tuple[int, float | str | bytes]) -> bytes:
    """XProf's package has no class for an XSpace, so these tests encode theirs by field number."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value % 2**64)
        elif isinstance(value, float):
            encoded += varint(number << 3 | 1) + struct.pack("<d", value)
        else:
            body = value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | 2) + varint(len(body)) + body
    return encoded


def write_xspace(path: Path, name: str, times_ns: list[tuple[int, int]], args: dict[str, float | str]) -> Path:
    """One line, and events on it that all have this name and these arguments."""

    def stat(key: int, value: float | str) -> bytes:
        number = 5 if isinstance(value, str) else 2 if isinstance(value, float) else 4 if value < 0 else 3
        return message((1, key), (number, value))

    def metadata(key: int, text: str) -> bytes:
        return message((1, key), (2, message((1, key), (2, text))))

    stats = [(4, stat(key, value)) for key, value in enumerate(args.values(), 1)]
    events = [(4, message((1, 1), (2, 1000 * start), (3, 1000 * (end - start)), *stats)) for start, end in times_ns]
    keys = [(5, metadata(key, text)) for key, text in enumerate(args, 1)]
    plane = message((2, "/host:CPU"), (3, message((1, 1), (2, name), *events)), (4, metadata(1, name)), *keys)
    path.write_bytes(message((1, plane)))
    return path
