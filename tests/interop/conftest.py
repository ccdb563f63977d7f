"""Traces of the executor example, recorded afresh."""

import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def record_example(logdir: Path, *flags: str) -> Path:
    command = ["cargo", "run", "--quiet", "--example", "executor", "--", "--logdir", str(logdir), *flags]
    output = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True, timeout=900).stdout
    [trace] = logdir.glob("plugins/profile/*/*.xplane.pb")
    assert str(trace) in output, "the example must say where the trace is"
    return trace


@pytest.fixture(scope="session")
def steps() -> int:
    return 6


@pytest.fixture(scope="session")
def grouped_trace(tmp_path_factory: pytest.TempPathFactory, steps: int) -> Path:
    return record_example(tmp_path_factory.mktemp("grouped"), f"--steps={steps}")


@pytest.fixture(scope="session")
def ungrouped_trace(tmp_path_factory: pytest.TempPathFactory, steps: int) -> Path:
    return record_example(tmp_path_factory.mktemp("ungrouped"), f"--steps={steps}", "--no-group")
