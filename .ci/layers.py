"""Checks the walls between the rooms of `src`, that no files import each other in a circle, and that the core is light."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from imports import Crate

Uses = dict[Path, set[Path]]

ANALYSIS = {"stats", "explain", "render", "export"}
OUTSIDE = {"integrate", "server", "cli"}

# What each room must not reach, by way of any other.
WALLS = {
    "host": {"trace", "profile", "record", "load", *ANALYSIS, *OUTSIDE},
    "base": {"trace", "profile", "record", "load", *ANALYSIS, *OUTSIDE},
    "symbols": {"trace", "profile", "record", "load", *ANALYSIS, *OUTSIDE},
    "trace": {"profile", "record", "load", *ANALYSIS, *OUTSIDE},
    "profile": {"record", "load", *ANALYSIS, *OUTSIDE},
    "record": {"load", "server", "cli", *ANALYSIS},
    "load": {"server", "cli"},
    "stats": {"record", "load", "render", "export", *OUTSIDE},
    "explain": {"record", "load", "render", "export", *OUTSIDE},
    "render": {"record", "load", "export", *OUTSIDE},
    "export": {"record", "load", *OUTSIDE},
    "integrate": {"load", "server", "cli", *ANALYSIS},
    "server": {"load", "cli", *ANALYSIS},
    "cli": set(),
}
# `TRACEME` may name an export.
DOOR = (Path("src/record/capture/output.rs"), "export")

# What only `host` may do. The command is a program of its own, and no guest.
HOSTS_OWN = {
    "starts a thread": r"\bthread::(\{[^;]*\b)?(spawn|scope|Builder)\b|pthread_create|new_multi_thread",
    "notices a fork": r"atfork|\bgetp?pid\b|\bprocess::id\b",
    "writes to a standard stream": r"\b(e?print(ln)?|dbg)!|\bstd(err|out)\(\)(?!\.as_fd)",
    "keeps a descriptor": r"(?m)^\s*(pub\S* )?\w+: (\w+<)*(File|OwnedFd|RawFd)>*,$",
}
EXCUSED = {
    # It tells the main thread by its id.
    ("core/src/system/thread.rs", "notices a fork"),
    # These are closed before the call that opened them returns.
    ("src/trace/files/", "keeps a descriptor"),
}

MOST_CORE_CRATES = 10


def room_of(file: Path) -> str:
    return file.parts[1]


def way_through_wall(start: Path, uses: Uses) -> list[Path] | None:
    ways = {start: [start]}
    waiting = [start]
    while waiting:
        file = waiting.pop(0)
        for used in sorted(uses[file] - ways.keys()):
            if (file, room_of(used)) == DOOR:
                continue
            ways[used] = [*ways[file], used]
            if room_of(used) in WALLS[room_of(start)]:
                return ways[used]
            waiting.append(used)
    return None


def broken_walls(crate: Crate) -> Iterator[str]:
    uses = crate.uses()
    for module in crate.modules.values():
        file, room = module.file, room_of(module.file)
        if len(file.parts) == 2:
            continue
        if room not in WALLS:
            yield f"{file} is in no known room"
        elif way := way_through_wall(file, uses):
            yield f"{room} reaches {room_of(way[-1])}: {' -> '.join(map(str, way))}"
        elif "record" in WALLS[room] and re.search(r"\btraceme_core\b", module.code):
            yield f"{file} uses the core"
        # A method needs no import.
        elif "load" in WALLS[room] and re.search(r"\b(Profile::(load|from_)|Hosts::find)", module.code):
            yield f"{file} calls a method of load/"


def circles(crate: Crate) -> Iterator[str]:
    try:
        TopologicalSorter(crate.uses()).prepare()
    except CycleError as error:
        yield f"these import each other: {' <- '.join(map(str, error.args[1]))}"


def trespasses(crate: Crate) -> Iterator[str]:
    for module in crate.modules.values():
        name = str(module.file)
        for deed, pattern in HOSTS_OWN.items():
            is_excused = any(name.startswith(place) and deed == excused for place, excused in EXCUSED)
            if not name.startswith(("src/host/", "src/cli/")) and not is_excused and re.search(pattern, module.code):
                yield f"{name} {deed}, which only host/ may"


def weight_of_core() -> Iterator[str]:
    command = "cargo tree --package traceme-core --edges normal,build --prefix none --no-dedupe"
    crates = set(subprocess.check_output(command.split(), text=True).splitlines())
    if len(crates) > MOST_CORE_CRATES or any("(proc-macro)" in crate for crate in crates):
        yield f"the core may be {MOST_CORE_CRATES} crates, with no procedural macro, and is {sorted(crates)}"


def main() -> int:
    os.chdir(Path(__file__).parent.parent)
    library, core = Crate(Path("src")), Crate(Path("core/src"))
    faults = [*broken_walls(library), *weight_of_core()]
    for crate in (library, core):
        faults += [*circles(crate), *trespasses(crate)]
    for fault in faults:
        print(f"error: {fault}", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
