"""Runs one command on one trace, under limits, and tells what it took."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

# These only keep a command that has gone wrong from taking the machine, or the day.
MOST_ADDRESSES = 6 << 30
MOST_CPU_SECONDS = 60
LIMITED = ["prlimit", f"--as={MOST_ADDRESSES}", f"--cpu={MOST_CPU_SECONDS}", "--core=0"]
COUNTING = ["valgrind", "--quiet", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=counts"]


class CommandError(Exception):
    pass


@dataclass(frozen=True)
class Usage:
    user_seconds: float
    peak_bytes: int


def run(arguments: list[str], directory: str) -> Usage:
    errors = Path(directory, "errors")
    with errors.open("wb") as stderr:
        child = subprocess.Popen([*LIMITED, *arguments], cwd=directory, stdout=subprocess.DEVNULL, stderr=stderr)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        raise CommandError(f"status {child.returncode}: {errors.read_text()[-200:].strip()}")
    return Usage(usage.ru_utime, usage.ru_maxrss * 1024)


def usage_of(arguments: list[str]) -> Usage:
    with tempfile.TemporaryDirectory() as directory:
        return run(arguments, directory)


def instructions_of(arguments: list[str]) -> int:
    with tempfile.TemporaryDirectory() as directory:
        run([*COUNTING, *arguments], directory)
        _, _, total = Path(directory, "counts").read_text().rpartition("summary:")
        return int(total)
